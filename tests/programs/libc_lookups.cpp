// Each scenario passes 1,000 blocks of 3 MB each way between the program and code that finds glibc's
// functions by itself. Run it in the folder of its plugins.
#include <dlfcn.h>
#include <pthread.h>

#include "check.h"

extern "C" void* plugin_loaded_early();

namespace {

constexpr size_t kSize = 3'000'000;

void exchange_blocks(void* library, const char* its_malloc, const char* its_free) {
  EXPECT(library != nullptr);
  auto* allocate = reinterpret_cast<void* (*)(size_t)>(dlsym(library, its_malloc));
  auto* release = reinterpret_cast<void (*)(void*)>(dlsym(library, its_free));
  for (int round = 0; round < 1000; ++round) {
    release(opaque(malloc(kSize)));
    free(allocate(kSize));
  }
}

void exchange_with_plugin(void* plugin) { exchange_blocks(plugin, "plugin_make", "plugin_free"); }

// More rounds than there can be namespaces at once. The plugin is found through our RUNPATH.
void namespaces() {
  for (int round = 0; round < 20; ++round) {
    void* plugin = dlmopen(LM_ID_NEWLM, "libplain_plugin.so", RTLD_LAZY);
    EXPECT(plugin != nullptr);
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_threads"))();
    if (round == 19) exchange_with_plugin(plugin);
    dlclose(plugin);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {
          {"deepbind", [] { exchange_with_plugin(dlopen("libplain_plugin.so", RTLD_LAZY | RTLD_DEEPBIND)); }},
          {"deepbind-in-constructor", [] { exchange_with_plugin(plugin_loaded_early()); }},
          {"libc-handle", [] { exchange_blocks(dlopen("libc.so.6", RTLD_NOW), "malloc", "free"); }},
          {"libc-aliases", [] { exchange_blocks(dlopen("libc.so.6", RTLD_NOW), "valloc", "__libc_free"); }},
          {"dlmopen", namespaces},
      });
}
