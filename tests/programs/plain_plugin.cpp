// A plugin that needs only libc. With LOADS_EARLY, a library whose constructor loads that plugin.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>

#include <array>
#include <atomic>

#include "check.h"

#ifdef LOADS_EARLY

namespace {
void* const plugin =
    std::getenv("EARLY") != nullptr ? dlopen(std::getenv("EARLY"), RTLD_NOW | RTLD_DEEPBIND) : nullptr;
}

extern "C" void* plugin_loaded_early() { return plugin; }

#else

namespace {
char* const made_by_constructor = strdup("text");
pthread_key_t key{};
}  // namespace

extern "C" void* plugin_make(size_t size) { return opaque(malloc(size)); }
extern "C" void plugin_free(void* block) { free(block); }

extern "C" void plugin_forks() {
  static std::atomic<bool> done = false;
  const auto churn = [](void*) -> void* {
    while (!done) free(opaque(malloc(300'000)));
    return nullptr;
  };
  pthread_t thread{};
  EXPECT(pthread_create(&thread, nullptr, churn, nullptr) == 0);
  for (int round = 0; round < 100; ++round) {
    const pid_t child = fork();
    if (child == 0) alarm(20), malloc_trim(0), free(opaque(malloc(300'000))), _exit(0);
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
  }
  done = true;
  pthread_join(thread, nullptr);
}

extern "C" void plugin_threads() {
  free(made_by_constructor);
  EXPECT(pthread_key_create(&key, free) == 0 && pthread_getspecific(key) == nullptr);
  std::array<pthread_t, 4> threads{};
  const auto work = [](void*) -> void* {
    pthread_setspecific(key, strdup("kept"));
    for (int round = 0; round < 2000; ++round) free(opaque(malloc(1 + round)));
    return nullptr;
  };
  for (pthread_t& thread : threads) EXPECT(pthread_create(&thread, nullptr, work, nullptr) == 0);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

#endif
