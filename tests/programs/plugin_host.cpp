// Links no C++ runtime, as a C program does not, and loads each plugin that it is given in turn.
#include <dlfcn.h>
#include <sys/mman.h>

#include "check.h"

int main(int argc, char** argv) {
  if (argc == 3 && std::strcmp(argv[1], "--forking") == 0)
    return reinterpret_cast<void (*)()>(dlsym(dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW), "plugin_forks"))(), 0;
  // Each time, a page takes the place where the plugin was.
  for (int round = 0; argc == 3 && std::strcmp(argv[1], "--moving") == 0; ++round) {
    if (round == 4000) return 0;
    void* plugin = dlopen(argv[2], RTLD_NOW);
    void* function = dlsym(plugin, "plugin_make");
    free(reinterpret_cast<void* (*)(size_t)>(function)(10));
    dlclose(plugin);
    opaque(mmap(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(function) &
                                        -static_cast<uintptr_t>(getpagesize())),
                4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }
  for (int index = 1; index < argc; ++index) {
    void* plugin = dlopen(argv[index], RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin != nullptr);
    free(reinterpret_cast<void* (*)()>(dlsym(plugin, "plugin_entry"))());
    dlclose(plugin);
  }
}
