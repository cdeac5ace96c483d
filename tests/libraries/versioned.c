// A library that tells its -DVERSION and its file; or, with -DDEPENDENCY, the one that it needs.

#define _GNU_SOURCE
#include <dlfcn.h>

#ifdef DEPENDENCY

int next(int number) { return number + 1; }

#else

int next(int number);

int version(void) { return VERSION; }

// Counts its calls from 100, which puts the number among the file's data.
int count(void) {
  static int calls = 100;
  return calls = next(calls);
}

static const char anchor = 1;

const char *own_file(void) {
  Dl_info info;
  return dladdr(&anchor, &info) ? info.dli_fname : "";
}

#endif
