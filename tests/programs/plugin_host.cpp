// Links no C++ runtime, as a C program does not, and loads each plugin that it is given in turn.
#include <dlfcn.h>

#include "check.h"

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    void* plugin = dlopen(argv[index], RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin != nullptr);
    free(reinterpret_cast<void* (*)()>(dlsym(plugin, "plugin_entry"))());
    dlclose(plugin);
  }
}
