// An application that ends with status 7 and leaves its pipeline playing:
//
//     application WHO WHEN MILLISECONDS PIPELINE
//
// WHO is main, thread, probe, tidy (main, with an exit handler that stops the pipeline), fork (main,
// after a child has exited) or nobody. The time counts from WHEN, which is load, play or swap.

#include <gst/gst.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <thread>

constexpr int STATUS = 7;

static GstElement *pipeline;
static std::atomic<bool> has_arrived, has_left, is_due;

static void await(const std::atomic<bool> &flag) {
  while (!flag) g_usleep(500);
}

static void probe(GstElement *element, const char *pad, GstPadProbeCallback callback, void *data) {
  gst_pad_add_probe(gst_element_get_static_pad(element, pad), GST_PAD_PROBE_TYPE_BUFFER, callback,
                    data, nullptr);
}

static GstPadProbeReturn raise_flag(GstPad *, GstPadProbeInfo *, void *flag) {
  *static_cast<std::atomic<bool> *>(flag) = true;
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn exit_if_due(GstPad *, GstPadProbeInfo *, void *) {
  if (is_due) std::exit(STATUS);
  return GST_PAD_PROBE_OK;
}

static GstBusSyncReply abort_on_error(GstBus *, GstMessage *message, void *) {
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR) return GST_BUS_PASS;
  g_printerr("%s\n", gst_structure_to_string(gst_message_get_structure(message)));
  std::abort();
}

int main(int, char **arguments) {
  const std::string who = arguments[1], when = arguments[2];
  // Stands for the rest of a large program's exit, in which a thread has time to crash.
  std::atexit([] { g_usleep(200000); });
  if (who == "tidy") std::atexit([] { gst_element_set_state(pipeline, GST_STATE_NULL); });
  gst_init(nullptr, nullptr);
  pipeline = gst_parse_launch(arguments[4], nullptr);
  gst_bus_set_sync_handler(gst_element_get_bus(pipeline), abort_on_error, nullptr, nullptr);
  GstElement *infer = gst_bin_get_by_name(GST_BIN(pipeline), "infer");
  probe(infer, "sink", raise_flag, &has_arrived);
  probe(infer, "src", raise_flag, &has_left);
  if (who == "probe") probe(infer, "src", exit_if_due, nullptr);

  std::thread([] { gst_element_set_state(pipeline, GST_STATE_PLAYING); }).detach();
  if (when == "play") await(has_arrived);
  if (when == "swap") {
    await(has_left);
    g_object_set(infer, "config-file-path", "next.txt", nullptr);
  }
  g_usleep(1000 * std::atoi(arguments[3]));
  is_due = true;

  if (who == "fork") {
    if (fork() == 0) std::exit(STATUS);
    int status = 0;
    wait(&status);
    return WEXITSTATUS(status);
  }
  if (who == "main" || who == "tidy") return STATUS;
  if (who == "thread") std::thread([] { std::exit(STATUS); }).detach();
  for (;;) pause();
}
