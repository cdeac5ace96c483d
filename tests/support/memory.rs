//! What this process holds, for the soaks.

use std::process::Command;

/// Growth is measured in `own_kib`, since the system evicts the pages of libraries as it likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Footprint {
    pub own_kib: usize,
    pub resident_kib: usize,
    /// What `malloc` has handed out, without the gaps between.
    pub heap_kib: usize,
    pub threads: usize,
    pub files: usize,
}

impl Footprint {
    pub fn now() -> Self {
        // SAFETY: plain calls. The first gives freed pages back so that they do not count.
        let heap = unsafe {
            libc::malloc_trim(0);
            libc::mallinfo()
        };
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        Self {
            own_kib: number_after("RssAnon:", &status),
            resident_kib: number_after("VmRSS:", &status),
            heap_kib: (heap.uordblks as usize + heap.hblkhd as usize) / 1024,
            threads: number_after("Threads:", &status),
            files: std::fs::read_dir("/proc/self/fd").unwrap().count(),
        }
    }

    /// The KiB added since `before`, and the percentage of its resident memory that they make.
    pub fn growth_since(self, before: Self) -> (f64, f64) {
        let added = self.own_kib as f64 - before.own_kib as f64;
        (added, added / before.resident_kib as f64 * 100.0)
    }
}

pub fn gpu_mib() -> usize {
    let smi = Command::new("nvidia-smi")
        .args([
            "--query-compute-apps=pid,used_memory",
            "--format=csv,noheader",
        ])
        .output()
        .unwrap();
    let table = String::from_utf8(smi.stdout).unwrap();
    number_after(&format!("{},", std::process::id()), &table)
}

fn number_after(name: &str, text: &str) -> usize {
    let mut words = text.split_whitespace().skip_while(|word| *word != name);
    let number = words.nth(1).and_then(|word| word.parse().ok());
    number.unwrap_or_else(|| panic!("no {name} in {text}"))
}
