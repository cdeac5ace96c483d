//! What GStreamer finds when it opens the library.

use crate::front;
use crate::stream::attach;

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    attach::register();
    front::element::register(plugin)?;
    front::overlay::register(plugin)?;
    front::scenes::register(plugin)?;
    front::replace::register(plugin)
}

gst::plugin_define!(
    rsinfer,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "Apache 2.0",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME")
);
