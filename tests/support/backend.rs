//! What runs a test's model, and where its frames lie.

use std::sync::Once;

use gst::prelude::*;

use crate::support::nvds::{Frame, Memory, Surfaces};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// ONNX Runtime, with system surfaces.
    Cpu,
    /// TensorRT, with libnvbufsurface's device surfaces.
    Gpu,
}

/// Makes two tests of each function of a [`Backend`]: `NAME::cpu` and `NAME::gpu_twin`.
macro_rules! twins {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn cpu() {
                super::$name($crate::support::backend::Backend::Cpu);
            }

            #[test]
            #[ignore = "needs a GPU, TensorRT and libnvbufsurface"]
            fn gpu_twin() {
                super::$name($crate::support::backend::Backend::Gpu);
            }
        }
    )+};
}
pub(crate) use twins;

/// Registers this build's plugin. GLib's complaints, such as of misordered events, become fatal.
pub fn init() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        gst::init().unwrap();
        gstrsinfer::plugin_register_static().unwrap();
        glib::log_set_always_fatal(
            glib::LogLevels::LEVEL_CRITICAL | glib::LogLevels::LEVEL_WARNING,
        );
    });
}

fn init_gpu() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // NVIDIA's libraries may complain too, which must not end the other tests.
        glib::log_set_always_fatal(glib::LogLevels::LEVEL_ERROR);
    });
}

impl Backend {
    /// A new `rsinfer` for this backend, with these properties set in order.
    pub fn element(self, properties: &[(&str, &str)]) -> gst::Element {
        init();
        let element = gst::ElementFactory::make("rsinfer").build().unwrap();
        if self == Self::Gpu {
            init_gpu();
            // Engines take seconds each.
            let engines = std::env::temp_dir().join("rsinfer-test-engines");
            element.set_property("engine-cache-dir", engines.to_str());
        }
        let name = if self == Self::Gpu { "tensorrt" } else { "cpu" };
        element.set_property_from_str("backend", name);
        for (name, value) in properties {
            element.set_property_from_str(name, value);
        }
        element
    }

    pub fn surfaces(self, frames: &[Frame]) -> Surfaces {
        match self {
            Self::Cpu => Surfaces::system(frames),
            Self::Gpu => Surfaces::real(frames, Memory::Device),
        }
    }
}
