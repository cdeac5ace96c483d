//! A shared object's segments, in its file and in memory.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use libc::{Elf64_Ehdr, Elf64_Phdr, PROT_EXEC, PROT_READ, PROT_WRITE};

/// How long a library's data must stay unchanged before it is moved, and how often that is tried.
const QUIET: Duration = Duration::from_millis(1);
const ATTEMPTS: usize = 100;

/// Fails for a file that ends before its segments do, at which the loader would end the process.
/// It leaves other faults for the loader to name.
pub fn check_length(file: &File) -> io::Result<()> {
    let mut header = [0; size_of::<Elf64_Ehdr>()];
    if file.read_exact_at(&mut header, 0).is_err() || !header.starts_with(b"\x7fELF\x02") {
        return Ok(());
    }
    let table: u64 = field(&header, offset_of!(Elf64_Ehdr, e_phoff));
    let segments: u16 = field(&header, offset_of!(Elf64_Ehdr, e_phnum));
    let length = file.metadata()?.len();
    let truncated = || {
        io::Error::other(format!(
            "it is truncated, at {length} bytes; wait until it is written, or copy it again"
        ))
    };
    let mut segment = [0; size_of::<Elf64_Phdr>()];
    for index in 0..u64::from(segments) {
        let position = table.saturating_add(index * segment.len() as u64);
        let read = file.read_exact_at(&mut segment, position);
        read.map_err(|_| truncated())?;
        let start: u64 = field(&segment, offset_of!(Elf64_Phdr, p_offset));
        let bytes: u64 = field(&segment, offset_of!(Elf64_Phdr, p_filesz));
        if bytes > 0 && start.saturating_add(bytes) > length {
            return Err(truncated());
        }
    }
    Ok(())
}

fn field<T: bytemuck::Pod>(record: &[u8], offset: usize) -> T {
    bytemuck::pod_read_unaligned(&record[offset..][..size_of::<T>()])
}

/// A shared object in this process.
#[derive(PartialEq)]
pub struct Image {
    pub path: PathBuf,
    /// What its segments' addresses count from.
    base: usize,
    /// The addresses that come from its file, with their flags.
    segments: Vec<(Range<usize>, u32)>,
    /// What the loader made read-only after relocating it.
    sealed: Range<usize>,
}

impl Image {
    pub fn all() -> Vec<Self> {
        unsafe extern "C" fn collect(
            info: *mut libc::dl_phdr_info,
            _: usize,
            images: *mut c_void,
        ) -> i32 {
            // SAFETY: the loader passes a valid record, and `images` is the vector below.
            unsafe { (*images.cast::<Vec<Image>>()).push(Image::new(&*info)) };
            0
        }
        let mut images = Vec::<Self>::new();
        // SAFETY: `collect` runs only during this call.
        unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut images).cast()) };
        images
    }

    /// # Safety
    /// The record must come from the loader.
    unsafe fn new(info: &libc::dl_phdr_info) -> Self {
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(info.dlpi_name) };
        // SAFETY: there are that many headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let mut image = Self {
            path: OsStr::from_bytes(name.to_bytes()).into(),
            base: info.dlpi_addr as usize,
            segments: Vec::new(),
            sealed: 0..0,
        };
        for header in headers {
            let start = image.base.wrapping_add(header.p_vaddr as usize);
            let span = |bytes: u64| start..start + bytes as usize;
            match header.p_type {
                libc::PT_LOAD => image.segments.push((span(header.p_filesz), header.p_flags)),
                libc::PT_GNU_RELRO => image.sealed = span(header.p_memsz),
                _ => {}
            }
        }
        image
    }

    /// Replaces the pages that come from the file with a copy. Pages that were written to need
    /// that too, as truncating a file discards them. Where the system forbids it, they stay.
    ///
    /// # Safety
    /// The object must still be loaded.
    pub unsafe fn detach(&self) {
        // SAFETY: this only asks for a number.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address / page * page;
        for (segment, flags) in &self.segments {
            if segment.is_empty() || flags & libc::PF_R == 0 {
                continue;
            }
            let pages = page_of(segment.start)..segment.end.next_multiple_of(page);
            // SAFETY: these pages are mapped and readable.
            unsafe { replace_with_copy(pages, protection(*flags)) };
        }
        let sealed = page_of(self.sealed.start)..page_of(self.sealed.end);
        // SAFETY: the loader gave these pages the same protection.
        unsafe { libc::mprotect(sealed.start as *mut c_void, sealed.len(), PROT_READ) };
    }
}

fn protection(flags: u32) -> i32 {
    let grant = |flag: u32, right: i32| if flags & flag == 0 { 0 } else { right };
    PROT_READ | grant(libc::PF_W, PROT_WRITE) | grant(libc::PF_X, PROT_EXEC)
}

/// # Safety
/// The range must be whole pages that are mapped and readable.
unsafe fn replace_with_copy(pages: Range<usize>, protection: i32) {
    let original = pages.start as *mut c_void;
    let bytes = pages.len();
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the copy is a new mapping of the original's size. `mremap` puts it in the
    // original's place in one step, so other threads never find that empty.
    unsafe {
        let copy = libc::mmap(
            std::ptr::null_mut(),
            bytes,
            PROT_READ | PROT_WRITE,
            private,
            -1,
            0,
        );
        if copy == libc::MAP_FAILED {
            return;
        }
        let mut is_ready = false;
        for _ in 0..ATTEMPTS {
            libc::memcpy(copy, original, bytes);
            if libc::mprotect(copy, bytes, protection) != 0 {
                break;
            }
            is_ready = protection & PROT_WRITE == 0 || stays_equal(copy, original, bytes);
            if is_ready {
                break;
            }
        }
        let fixed = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        if !is_ready || libc::mremap(copy, bytes, bytes, fixed, original) == libc::MAP_FAILED {
            libc::munmap(copy, bytes);
        }
    }
}

/// A thread that the library has started may still be writing, and the copy would lack that.
///
/// # Safety
/// Both must be readable for `bytes`.
unsafe fn stays_equal(copy: *const c_void, original: *const c_void, bytes: usize) -> bool {
    std::thread::sleep(QUIET);
    // SAFETY: by the caller.
    unsafe { libc::memcmp(copy, original, bytes) == 0 }
}
