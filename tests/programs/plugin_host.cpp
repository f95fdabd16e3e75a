// Links no C++ runtime, as a C program does not, and loads each plugin that it is given in turn.
#include <dlfcn.h>

#include "check.h"

int main(int argc, char** argv) {
  if (argc == 3 && std::strcmp(argv[1], "--deep") == 0) {
    void* plugin = dlopen(argv[2], RTLD_NOW | RTLD_DEEPBIND);
    reinterpret_cast<void (*)(void*)>(dlsym(plugin, "plugin_free"))(calloc(1, 100));
    return 0;
  }
  for (int index = 1; index < argc; ++index) {
    void* plugin = dlopen(argv[index], RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin != nullptr);
    free(reinterpret_cast<void* (*)()>(dlsym(plugin, "plugin_entry"))());
    dlclose(plugin);
  }
}
