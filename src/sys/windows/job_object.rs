//! A Job Object: a set of processes that all their descendants join.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};

use super::api::{check, own};

const MOST_LISTED: usize = 1024;

/// The system kills its members when this is dropped, and when this process ends in any way.
///
/// Members may not break away, because the programs of Git for Windows do so wherever they may.
pub(super) struct JobObject(OwnedHandle);

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its ids.
#[repr(C)]
struct IdList {
    assigned: u32,
    listed: u32,
    ids: [usize; MOST_LISTED],
}

impl JobObject {
    pub(super) fn new() -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: the handle is new, and `limits` is the struct of that information class.
        unsafe {
            let job = own(CreateJobObjectW(ptr::null(), ptr::null()))?;
            check(SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            ))?;
            Ok(JobObject(job))
        }
    }

    pub(super) fn add(&self, process: HANDLE) -> io::Result<()> {
        // SAFETY: the call takes only handles.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process) })
    }

    /// Kills all members.
    pub(super) fn terminate(&self, exit_code: u32) {
        // SAFETY: the call takes no pointer.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), exit_code) };
    }

    /// The ids of the living members, or of the first thousand.
    pub(super) fn members(&self) -> Vec<u32> {
        let mut list = IdList {
            assigned: 0,
            listed: 0,
            ids: [0; MOST_LISTED],
        };
        // SAFETY: the call writes no more than the size that it is given.
        unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicProcessIdList,
                (&raw mut list).cast(),
                size_of_val(&list) as u32,
                ptr::null_mut(),
            )
        };
        let ids = list.ids.iter().take(list.listed as usize);
        ids.map(|id| *id as u32).collect()
    }
}
