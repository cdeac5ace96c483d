#include "rsinfer.h"

#define g_print(...) g_string_append_printf (printed, __VA_ARGS__)

gchar *
run_lines (GstBuffer *buffer)
{
  GString *printed = g_string_new (NULL);

  /* The manual's lines. */
  const GstStructure *results = rsinfer_buffer_get_results (buffer), *object;
  for (guint i = 0; (object = rsinfer_item (results, "objects", i)); i++)
    g_print ("%s at %g\n", gst_structure_get_string (object, "label"), rsinfer_box (object).left);

  return g_string_free (printed, FALSE);
}

const GstStructure *
results_of (GstBuffer *buffer)
{
  return rsinfer_buffer_get_results (buffer);
}
