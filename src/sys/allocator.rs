//! The allocator of the static build. musl's own is slow, and asks the kernel for memory page by page.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use dlmalloc::GlobalDlmalloc;

/// musl grows a block of this size without a copy, and gives it back to the kernel when it is freed.
/// dlmalloc does neither, so a very long line would take twice the memory.
const LARGE: usize = 4 << 20;

/// dlmalloc, and musl's allocator for large blocks.
pub struct Allocator;

fn owner(size: usize) -> &'static dyn GlobalAlloc {
    if size < LARGE {
        &GlobalDlmalloc
    } else {
        &System
    }
}

// SAFETY: a block's size says which allocator made it, and each call goes to that one.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { owner(layout.size()).alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { owner(layout.size()).alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { owner(layout.size()).dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let keeps_owner = (layout.size() < LARGE) == (new_size < LARGE);
        if keeps_owner {
            return unsafe { owner(new_size).realloc(block, layout, new_size) };
        }
        // SAFETY: the caller promises that `new_size` makes a valid layout with this alignment.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_when_it_changes_its_owner() {
        let layout = |size| Layout::from_size_align(size, 64).unwrap();
        let mut size = 100;
        // SAFETY: each call gets the live block and its present size.
        unsafe {
            let mut block = Allocator.alloc(layout(size));
            block.write_bytes(7, size);
            for new_size in [LARGE - 1, LARGE, 3 * LARGE, 100] {
                block = Allocator.realloc(block, layout(size), new_size);
                size = new_size;
                assert!(block.addr().is_multiple_of(64));
                assert_eq!(std::slice::from_raw_parts(block, 100), [7; 100]);
            }
            Allocator.dealloc(block, layout(size));
        }
    }
}
