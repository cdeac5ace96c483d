/* Reads the metadata that rsinfer attaches. docs/metadata.md lists every field.
 *
 * There is nothing to link but GStreamer, 1.16 or later. Whatever these functions return is
 * borrowed, and valid while the buffer lives. They take NULL for a structure that is absent.
 *
 * SPDX-License-Identifier: Apache-2.0
 */

#ifndef RSINFER_H
#define RSINFER_H

#include <gst/gst.h>

G_BEGIN_DECLS

/* Buffers without NvDsBatchMeta */

#define RSINFER_META_NAME "RsInferMeta"
/* The value of the structure's "version" field that this header describes. */
#define RSINFER_META_VERSION 1

/* From GStreamer 1.20 this is a GstCustomMeta. */
typedef struct {
  GstMeta meta;
  GstStructure *structure;
} RsInferMeta;

/* In pixels of a frame of the results' "width" and "height". The angle is in radians, clockwise
 * about the centre. */
typedef struct {
  gdouble left, top, width, height, angle;
} RsInferBox;

/* The frame's results, or NULL if no rsinfer inferred on this buffer. */
static inline const GstStructure *
rsinfer_buffer_get_results (GstBuffer *buffer)
{
  const GstMetaInfo *info = gst_meta_get_info (RSINFER_META_NAME);
  GstMeta *meta = info ? gst_buffer_get_meta (buffer, info->api) : NULL;
  return meta ? ((RsInferMeta *) meta)->structure : NULL;
}

/* The length of a list such as "objects", "attributes", "keypoints" or "tensors". */
static inline guint
rsinfer_count (const GstStructure *owner, const gchar *list)
{
  const GValue *items = owner ? gst_structure_get_value (owner, list) : NULL;
  return items ? gst_value_array_get_size (items) : 0;
}

/* One item of such a list, or NULL past its end. */
static inline const GstStructure *
rsinfer_item (const GstStructure *owner, const gchar *list, guint index)
{
  if (index >= rsinfer_count (owner, list))
    return NULL;
  return gst_value_get_structure (
      gst_value_array_get_value (gst_structure_get_value (owner, list), index));
}

/* An object's "mask" or a class map's "area", or NULL. */
static inline const GstStructure *
rsinfer_part (const GstStructure *owner, const gchar *name)
{
  const GValue *part = owner ? gst_structure_get_value (owner, name) : NULL;
  return part ? gst_value_get_structure (part) : NULL;
}

/* The box of an object or an area. */
static inline RsInferBox
rsinfer_box (const GstStructure *object)
{
  RsInferBox box = { 0, 0, 0, 0, 0 };
  if (object) {
    gst_structure_get_double (object, "left", &box.left);
    gst_structure_get_double (object, "top", &box.top);
    gst_structure_get_double (object, "width", &box.width);
    gst_structure_get_double (object, "height", &box.height);
    gst_structure_get_double (object, "angle", &box.angle);
  }
  return box;
}

/* The "data" of a tensor, mask, map or embedding, or a class map's "probabilities". */
static inline gconstpointer
rsinfer_bytes (const GstStructure *owner, const gchar *name, gsize *size)
{
  const GValue *bytes = owner ? gst_structure_get_value (owner, name) : NULL;
  *size = 0;
  return bytes ? g_bytes_get_data ((GBytes *) g_value_get_boxed (bytes), size) : NULL;
}

/* Buffers with NvDsBatchMeta */

/* An object with keypoints has an NvDsUserMeta in its obj_user_meta_list whose meta_type is
 * nvds_get_user_meta_type (RSINFER_KEYPOINTS_META), and whose user_meta_data is an
 * RsInferKeypoints. */
#define RSINFER_KEYPOINTS_META ((gchar *) "RSINFER.KEYPOINTS")

typedef struct {
  gfloat x, y, confidence;
} RsInferKeypoint;

typedef struct {
  guint count;
  const RsInferKeypoint *points;
} RsInferKeypoints;

/* An embedding, a depth map or a matte is an NvDsUserMeta of its frame, object or region, whose
 * meta_type is nvds_get_user_meta_type (RSINFER_VALUES_META), and whose user_meta_data is an
 * RsInferValues. */
#define RSINFER_VALUES_META ((gchar *) "RSINFER.VALUES")

typedef enum {
  RSINFER_EMBEDDING = 0,
  RSINFER_DEPTH = 1,
  RSINFER_MATTE = 2
} RsInferValuesKind;

typedef struct {
  /* The unique-id of the element that made it. */
  gint component;
  RsInferValuesKind kind;
  /* An embedding has one row. */
  guint width, height;
  /* The left, top, width and height that a map covers in the frame, padding included. */
  gfloat area[4];
  const gfloat *values;
} RsInferValues;

/* rsinferzones gives each frame an NvDsUserMeta whose meta_type is
 * nvds_get_user_meta_type (RSINFER_ZONES_META), and whose user_meta_data is an RsInferZones. */
#define RSINFER_ZONES_META ((gchar *) "RSINFER.ZONES")

typedef struct {
  /* An object with the "zones" and "events" of the JSON lines. */
  const gchar *json;
} RsInferZones;

G_END_DECLS

#endif /* RSINFER_H */
