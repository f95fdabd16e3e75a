#include "profiler/analysis/runtimes.h"

#include <array>

#include "support/text.h"

namespace allocswap {

const Runtime* runtime_in(std::string_view path) {
  static constexpr std::array kRuntimes{
      Runtime{"python", "Python", false,
              "Python keeps small objects in pages of its own: PYTHONMALLOC=malloc gives them to malloc."},
      Runtime{"php", "PHP", false, "Set USE_ZEND_ALLOC=0 to make PHP use malloc."},
      Runtime{"java", "Java", true,
              "Java has a heap of its own: try -Xmx, another collector, or -XX:+UseTransparentHugePages."},
      Runtime{"jvm.", "Java", true, "",
              "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
      Runtime{"node", "Node", true,
              "Node has a heap of its own: try --max-semi-space-size, or --heap-prof to see what fills it.",
              "--perf-basic-prof --interpreted-frames-native-stack"},
      Runtime{"ruby", "Ruby", false,
              "Ruby keeps its objects in pages of its own: ObjectSpace.dump_all shows what fills them, and "
              "the RUBY_GC_HEAP_ variables size them."},
      Runtime{"luajit", "LuaJIT", true},
      Runtime{"lua", "Lua", false},
      Runtime{"coreclr.", ".NET", true},
      Runtime{"mozjs", "SpiderMonkey", true},
  };
  std::string_view name = base_name(path);
  if (name.starts_with("lib")) name.remove_prefix(3);
  for (const Runtime& runtime : kRuntimes) {
    if (name.starts_with(runtime.file)) return &runtime;
  }
  return nullptr;
}

}  // namespace allocswap
