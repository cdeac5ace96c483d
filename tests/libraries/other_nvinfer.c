/* A plugin that provides `nvinfer`, as DeepStream's does: a bin with a name of its own. */
#include <gst/gst.h>

typedef GstBin Other;
typedef GstBinClass OtherClass;
G_DEFINE_TYPE(Other, other, GST_TYPE_BIN)

static void other_init(Other *self) { (void)self; }

static void other_class_init(OtherClass *klass) {
  gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "The original nvinfer", "Generic",
                                        "Does nothing", "The rsinfer developers");
}

static gboolean plugin_init(GstPlugin *plugin) {
  return gst_element_register(plugin, "nvinfer", GST_RANK_PRIMARY, other_get_type()) &&
         gst_element_register(plugin, "nvsibling", GST_RANK_NONE, GST_TYPE_BIN);
}

#define PACKAGE "other"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, nvdsgst_infer, "Another nvinfer",
                  plugin_init, "1.0.0", "Proprietary", PACKAGE, PACKAGE)
