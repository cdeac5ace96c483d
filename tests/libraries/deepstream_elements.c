/* Stand-ins for the elements that `rsinfer compare` needs. `nvinfer` is an rsinfer with the further
 * keys in $STAND_IN_KEYS, or crashes where those are "crash". */
#include <gst/gst.h>
#include <signal.h>

static GstElement *wrap(GstBin *bin, const char *factory, const char *sink_name) {
  GstElement *inner = gst_element_factory_make(factory, "inner");
  gst_bin_add(bin, inner);
  gst_element_add_pad(GST_ELEMENT(bin), gst_ghost_pad_new(sink_name, inner->sinkpads->data));
  gst_element_add_pad(GST_ELEMENT(bin), gst_ghost_pad_new("src", inner->srcpads->data));
  return inner;
}

static void describe(GstBinClass *klass) {
  gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "A stand-in", "Generic",
                                        "Stands in", "The rsinfer developers");
}

typedef GstBin Muxer, Converter, Infer;
typedef GstBinClass MuxerClass, ConverterClass, InferClass;
G_DEFINE_TYPE(Muxer, muxer, GST_TYPE_BIN)
G_DEFINE_TYPE(Converter, converter, GST_TYPE_BIN)
G_DEFINE_TYPE(Infer, infer, GST_TYPE_BIN)

static void muxer_init(Muxer *self) { wrap(self, "identity", "sink_0"); }
static void muxer_class_init(MuxerClass *klass) { describe(klass); }
static void converter_init(Converter *self) { wrap(self, "videoconvert", "sink"); }
static void converter_class_init(ConverterClass *klass) { describe(klass); }

static void infer_init(Infer *self) {
  const char *keys = g_getenv("STAND_IN_KEYS");
  if (g_strcmp0(keys, "crash") == 0) raise(SIGKILL);
  g_object_set(wrap(self, "rsinfer", "sink"), "keys", keys, NULL);
}

static void set(GObject *self, guint id, const GValue *value, GParamSpec *spec) {
  (void)id;
  g_object_set_property(GST_BIN(self)->children->data, spec->name, value);
}

static void get(GObject *self, guint id, GValue *value, GParamSpec *spec) {
  (void)id;
  g_object_get_property(GST_BIN(self)->children->data, spec->name, value);
}

static void infer_class_init(InferClass *klass) {
  GObjectClass *object = G_OBJECT_CLASS(klass);
  object->set_property = set;
  object->get_property = get;
  g_object_class_install_property(
      object, 1, g_param_spec_string("config-file-path", "", "", NULL, G_PARAM_READWRITE));
  g_object_class_install_property(
      object, 2, g_param_spec_uint("unique-id", "", "", 0, G_MAXUINT, 0, G_PARAM_READWRITE));
  describe(klass);
}

static gboolean plugin_init(GstPlugin *plugin) {
  return gst_element_register(plugin, "nvinfer", GST_RANK_NONE, infer_get_type()) &&
         gst_element_register(plugin, "nvstreammux", GST_RANK_NONE, muxer_get_type()) &&
         gst_element_register(plugin, "nvvideoconvert", GST_RANK_NONE, converter_get_type());
}

#define PACKAGE "standins"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, standins, "Stand-ins", plugin_init, "1.0.0",
                  "Proprietary", PACKAGE, PACKAGE)
