/* Stands where other elements would, with GStreamer's own analytics headers. */

#include <gst/analytics/analytics.h>

/* As a detector does. */
void
add_box (GstBuffer *buffer, const gchar *label, gint x, gint y, gint side)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta (buffer);
  gst_analytics_relation_meta_add_od_mtd (meta, g_quark_from_string (label), x, y, side, side,
      0.5f, NULL);
}

/* As a tracker does, for the box of this id. */
void
add_track (GstBuffer *buffer, guint box, guint64 id)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta (buffer);
  GstAnalyticsTrackingMtd track;
  gst_analytics_relation_meta_add_tracking_mtd (meta, id, 0, &track);
  gst_analytics_relation_meta_set_relation (meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, box, track.id);
}

static void
append_related (GString *text, GstAnalyticsMtd *entry, GstAnalyticsRelTypes how, const gchar *word)
{
  GstAnalyticsMtd other;
  gpointer state = NULL;
  while (gst_analytics_relation_meta_get_direct_related (entry->meta, entry->id, how,
          GST_ANALYTICS_MTD_TYPE_ANY, &state, &other))
    g_string_append_printf (text, ", %s %u", word, other.id);
}

static void
append_entry (GString *text, GstAnalyticsMtd *entry)
{
  GstAnalyticsMtdType type = gst_analytics_mtd_get_mtd_type (entry);
  g_string_append_printf (text, "%u", entry->id);
  if (type == gst_analytics_od_mtd_get_mtd_type ()) {
    gint x, y, width, height;
    gfloat angle, confidence;
    gst_analytics_od_mtd_get_oriented_location (entry, &x, &y, &width, &height, &angle,
        &confidence);
    g_string_append_printf (text, " box %s %.2f at %d %d %d %d %g",
        g_quark_to_string (gst_analytics_od_mtd_get_obj_type (entry)), confidence, x, y, width,
        height, angle);
  } else if (type == gst_analytics_cls_mtd_get_mtd_type ()) {
    g_string_append_printf (text, " class %s %.2f",
        g_quark_to_string (gst_analytics_cls_mtd_get_quark (entry, 0)),
        gst_analytics_cls_mtd_get_level (entry, 0));
  }
  append_related (text, entry, GST_ANALYTICS_REL_TYPE_CONTAIN, "contains");
  append_related (text, entry, GST_ANALYTICS_REL_TYPE_IS_PART_OF, "part of");
  append_related (text, entry, GST_ANALYTICS_REL_TYPE_RELATE_TO, "relates to");
  g_string_append_c (text, '\n');
}

static void
append_tensor (GString *text, const GstTensor *tensor)
{
  gfloat value;
  g_string_append_printf (text, "tensor %s %s", g_quark_to_string (tensor->id),
      gst_tensor_data_type_get_name (tensor->data_type));
  for (gsize i = 0; i < tensor->num_dims; i++)
    g_string_append_printf (text, "[%zu]", tensor->dims[i]);
  for (gsize at = 0; gst_buffer_extract (tensor->data, at, &value, sizeof value); at += sizeof value)
    g_string_append_printf (text, " %g", value);
  g_string_append_c (text, '\n');
}

gchar *
describe_buffer (GstBuffer *buffer)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta (buffer);
  GstTensorMeta *tensors = gst_buffer_get_tensor_meta (buffer);
  GString *text = g_string_new (NULL);
  GstAnalyticsMtd entry;
  gpointer state = NULL;
  while (meta
      && gst_analytics_relation_meta_iterate (meta, &state, GST_ANALYTICS_MTD_TYPE_ANY, &entry))
    append_entry (text, &entry);
  for (gsize i = 0; tensors && i < tensors->num_tensors; i++)
    append_tensor (text, gst_tensor_meta_get (tensors, i));
  return g_string_free (text, FALSE);
}
