/* Describes results using nothing but rsinfer.h. */

#include <rsinfer.h>

static void
append_floats (GString *text, const GstStructure *owner)
{
  gsize size;
  const gfloat *values = (const gfloat *) rsinfer_bytes (owner, "data", &size);
  for (gsize i = 0; i < size / sizeof *values; i++)
    g_string_append_printf (text, " %g", (double) values[i]);
}

gchar *
describe_buffer (GstBuffer *buffer)
{
  const GstStructure *results = rsinfer_buffer_get_results (buffer), *item;
  GString *text = g_string_new (NULL);
  guint version = 0;
  if (results && gst_structure_get_uint (results, "version", &version))
    g_string_append (text, version == RSINFER_META_VERSION ? "current\n" : "other\n");

  for (guint i = 0; (item = rsinfer_item (results, "objects", i)); i++) {
    RsInferBox box = rsinfer_box (item);
    g_string_append_printf (text, "%s %g %g %g %g %g, %u keypoints, mask",
        gst_structure_get_string (item, "label"), box.left, box.top, box.width, box.height,
        box.angle, rsinfer_count (item, "keypoints"));
    append_floats (text, rsinfer_part (item, "mask"));
    g_string_append_c (text, '\n');
  }
  for (guint i = 0; (item = rsinfer_item (results, "tensors", i)); i++) {
    g_string_append (text, gst_structure_get_string (item, "name"));
    append_floats (text, item);
  }
  return g_string_free (text, FALSE);
}

/* Takes DeepStream's nvds_get_user_meta_type, and one user meta's type and data. */
gchar *
describe_keypoints (gint (*type_of) (gchar *), gint type, const RsInferKeypoints *keypoints)
{
  GString *text = g_string_new (NULL);
  for (guint i = 0; type == type_of (RSINFER_KEYPOINTS_META) && i < keypoints->count; i++) {
    RsInferKeypoint point = keypoints->points[i];
    g_string_append_printf (text, "(%g %g %g)", (double) point.x, (double) point.y,
        (double) point.confidence);
  }
  return g_string_free (text, FALSE);
}
