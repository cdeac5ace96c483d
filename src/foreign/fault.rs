//! Fails chosen CUDA and TensorRT calls in tests. In other builds it is empty.

/// Whether the foreign call `name` must report failure instead of running.
#[cfg(not(test))]
#[inline(always)]
pub(crate) fn strikes(_name: &'static str) -> bool {
    false
}

/// Whether a discrete GPU must be taken for one that shares the host's memory.
#[cfg(not(test))]
#[inline(always)]
pub(crate) fn feigns_integrated_gpu() -> bool {
    false
}

#[cfg(test)]
pub use injection::{IS_INTEGRATED, Site, arm, disarm, take_sites};
#[cfg(test)]
pub(crate) use injection::{feigns_integrated_gpu, strikes};

#[cfg(test)]
mod injection {
    use std::collections::BTreeMap;
    use std::panic::Location;
    use std::sync::atomic::{AtomicBool, Ordering};

    use parking_lot::Mutex;

    /// A foreign function, and the place in our source that calls it.
    pub type Site = (&'static str, &'static Location<'static>);

    static SEEN: Mutex<BTreeMap<Site, usize>> = Mutex::new(BTreeMap::new());
    static ARMED: Mutex<Option<(Site, usize)>> = Mutex::new(None);

    pub static IS_INTEGRATED: AtomicBool = AtomicBool::new(false);

    pub(crate) fn feigns_integrated_gpu() -> bool {
        IS_INTEGRATED.load(Ordering::Relaxed)
    }

    /// Every site reached since the last call, and how often.
    pub fn take_sites() -> BTreeMap<Site, usize> {
        std::mem::take(&mut SEEN.lock())
    }

    /// Fails `site` once, after letting `skip` calls through.
    pub fn arm(site: Site, skip: usize) {
        *ARMED.lock() = Some((site, skip));
    }

    /// Returns whether the armed fault had struck.
    pub fn disarm() -> bool {
        ARMED.lock().take().is_none()
    }

    #[track_caller]
    pub(crate) fn strikes(name: &'static str) -> bool {
        let site = (name, Location::caller());
        *SEEN.lock().entry(site).or_default() += 1;
        let mut armed = ARMED.lock();
        match &mut *armed {
            Some((target, 0)) if *target == site => armed.take().is_some(),
            Some((target, skip)) if *target == site => {
                *skip -= 1;
                false
            }
            _ => false,
        }
    }
}
