// A custom library that asks much of its thread and of the process. Its parsers find nothing.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

struct Table {
  volatile bool is_alive = true;
  ~Table() { is_alive = false; }

  // Aborts if the exit destroys the table meanwhile.
  void use(int milliseconds) const {
    for (int step = 0; step < milliseconds; step++) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (!is_alive) std::abort();
    }
  }
};

extern "C" bool ParseSlowly() {
  static Table table;
  table.use(800);
  return true;
}

extern "C" bool ParseAndExit() {
  static Table table;
  static int calls;
  table.use(20);
  if (++calls == 5) std::exit(7);
  return true;
}

extern "C" bool ParseOnALargeStack() {
  volatile char array[7 << 20];
  for (long at = sizeof array - 1; at >= 0; at -= 1024) array[at] = 1;
  return true;
}

#ifdef LOAD_SLOWLY
static Table loaded;
static const bool is_loaded = (loaded.use(800), true);
#endif
