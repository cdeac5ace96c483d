//! A GPU, and the contexts that hold its memory.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUpointer_attribute};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::ContextKind;
use super::current::{Current, Handle};
use super::driver;
use super::status::{FAULT, call};
use crate::values::error::{Result, bail};
use crate::values::log::LOAD;

/// Contexts are kept until the process ends: making one takes up to a second.
static DEVICES: Mutex<BTreeMap<u32, Device>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    pub ordinal: u32,
    pub(super) handle: sys::CUdevice,
    /// The application's context.
    pub(super) primary: Handle,
    /// The context of our memory, events and kernels.
    pub(super) home: Handle,
    /// The context of our streams and of TensorRT.
    work: Handle,
    context_kind: ContextKind,
}

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub name: String,
    /// The compute capability, such as 87 for 8.7.
    pub capability: u32,
    pub multiprocessors: u32,
    /// Whether the GPU shares the host's memory, as on Jetson.
    pub integrated: bool,
    /// The newest CUDA version that the driver supports, such as 13000.
    pub driver: u32,
}

/// Whose memory an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// This device's kernels can read it.
    Reachable,
    /// It belongs to another context of this device, and needs a copy.
    OtherContext(usize),
    OtherDevice(u32),
}

impl Device {
    pub fn count() -> Result<u32> {
        driver::library()?;
        let mut count = 0;
        // SAFETY: plain driver calls with valid output pointers.
        unsafe {
            call!(cuInit(0))?;
            call!(cuDeviceGetCount(&mut count))?;
        }
        Ok(count as u32)
    }

    pub fn is_present() -> bool {
        static PRESENT: OnceCell<bool> = OnceCell::new();
        *PRESENT.get_or_init(|| Self::count().is_ok_and(|count| count > 0))
    }

    /// From now on, a thread that waits in a primary context sleeps instead of spinning. That
    /// concerns the whole process, so it is only for one of our own.
    pub fn let_waiters_sleep() -> Result<()> {
        let sleeping = sys::CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC as u32;
        for ordinal in 0..Self::count()? {
            let mut handle = 0;
            // SAFETY: plain driver calls with a valid output pointer.
            unsafe {
                call!(cuDeviceGet(&mut handle, ordinal as i32))?;
                call!(cuDevicePrimaryCtxSetFlags_v2(handle, sleeping))?;
            }
        }
        Ok(())
    }

    pub fn open(ordinal: u32) -> Result<Self> {
        if let Some(fault) = FAULT.get() {
            return Err(fault.clone().during("CUDA failed earlier"));
        }
        let count = Self::count()?;
        if ordinal >= count {
            bail!(
                Config,
                "gpu-id is {ordinal}, but this machine has {count} GPUs, numbered from 0"
            );
        }
        let mut devices = DEVICES.lock();
        if let Some(device) = devices.get(&ordinal) {
            return Ok(*device);
        }
        let mut handle = 0;
        let mut primary = null_mut();
        // SAFETY: plain driver calls with valid output pointers.
        unsafe {
            call!(cuDeviceGet(&mut handle, ordinal as i32))?;
            call!(cuDevicePrimaryCtxRetain(&mut primary, handle))?;
        }
        // SAFETY: the context was just retained, and is never released.
        let primary = unsafe { Handle::from_raw(primary) };
        let (context_kind, work) = ContextKind::choose(handle, primary)?;
        gst::debug!(LOAD, "GPU {ordinal} gets a {context_kind:?} context");
        let home = if context_kind == ContextKind::Green {
            primary
        } else {
            work
        };
        Ok(*devices.entry(ordinal).or_insert(Self {
            ordinal,
            handle,
            primary,
            home,
            work,
            context_kind,
        }))
    }

    pub fn context_kind(&self) -> ContextKind {
        self.context_kind
    }

    /// The same GPU, with streams and memory in the primary context, for NVIDIA's other libraries.
    #[must_use]
    pub fn as_application(self) -> Self {
        Self {
            home: self.primary,
            work: self.primary,
            context_kind: ContextKind::Primary,
            ..self
        }
    }

    /// Makes our own context current for a while.
    pub fn enter(&self) -> Result<Current> {
        self.work.enter()
    }

    /// Makes the primary context current for the users' code on a thread of our own.
    pub fn bind_primary(&self) -> Result<()> {
        // SAFETY: the context is retained for good.
        unsafe { call!(cuCtxSetCurrent(self.primary.raw())) }
    }

    /// Makes the primary context current for a while, on a thread that may be the application's.
    pub fn enter_primary(&self) -> Result<Current> {
        self.primary.enter()
    }

    pub fn info(&self) -> Result<DeviceInfo> {
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: a plain driver call with a valid output pointer.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, self.handle)) }
                .map(|()| value as u32)
        };
        let mut name = [0u8; 256];
        let mut driver = 0;
        // SAFETY: the name's length is passed, less one byte for the terminator.
        unsafe {
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.handle))?;
            call!(cuDriverGetVersion(&mut driver))?;
        }
        Ok(DeviceInfo {
            name: CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            capability: attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            integrated: attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0
                || crate::foreign::fault::feigns_integrated_gpu(),
            driver: driver as u32,
        })
    }

    /// Free and total bytes.
    pub fn memory(&self) -> Result<(usize, usize)> {
        let _current = self.home.enter()?;
        let mut free = 0;
        let mut total = 0;
        // SAFETY: a plain driver call with valid output pointers.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
        // There the driver counts the page cache as used.
        if self.info()?.integrated {
            free = available_on_host().unwrap_or(free);
        }
        Ok((free, total))
    }

    /// Whose memory `address` is, or `None` where CUDA does not know it.
    pub fn owner(&self, address: u64) -> Result<Option<Owner>> {
        let _current = self.home.enter()?;
        let mut kind = 0u32;
        let mut context = 0usize;
        let mut ordinal = 0i32;
        let mut managed = 0u32;
        let mut attributes = [
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_CONTEXT,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
        ];
        let mut values: [*mut c_void; 4] = [
            (&raw mut kind).cast(),
            (&raw mut context).cast(),
            (&raw mut ordinal).cast(),
            (&raw mut managed).cast(),
        ];
        // SAFETY: each value has its attribute's type. Unknown addresses give zeros, not an error.
        unsafe {
            call!(cuPointerGetAttributes(
                4,
                attributes.as_mut_ptr(),
                values.as_mut_ptr(),
                address
            ))
        }?;
        Ok(match kind {
            0 => None,
            _ if managed != 0 || kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32 => {
                Some(Owner::Reachable)
            }
            _ if ordinal as u32 != self.ordinal => Some(Owner::OtherDevice(ordinal as u32)),
            // Memory from a pool or a virtual mapping belongs to the device, not to a context.
            _ if context == 0 || context == self.home.raw() as usize => Some(Owner::Reachable),
            _ => Some(Owner::OtherContext(context)),
        })
    }
}

fn available_on_host() -> Option<usize> {
    let table = std::fs::read_to_string("/proc/meminfo").ok()?;
    let mut rows = table.lines();
    let row = rows.find_map(|row| row.strip_prefix("MemAvailable:"))?;
    let kib: usize = row.trim_end_matches("kB").trim().parse().ok()?;
    Some(kib << 10)
}
