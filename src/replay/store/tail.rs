//! Searches a file of appended lines from its end, so that the cost does not grow with its age.

use std::fs::File;
use std::path::Path;

use crate::sys;

/// Returns the last line that `parse` accepts, parsed. `parse` may also be given the end of a line.
pub fn find_last<T>(path: &Path, mut parse: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
    let file = File::open(path).ok()?;
    let (size, mut window) = (file.metadata().ok()?.len(), 4 << 10);
    loop {
        let mut tail = vec![0; size.min(window) as usize];
        sys::read_at(&file, &mut tail, size.saturating_sub(window)).ok()?;
        let found = tail.rsplit(|byte| *byte == b'\n').find_map(&mut parse);
        if found.is_some() || window >= size {
            return found;
        }
        window *= 8;
    }
}
