// Whether a program can take the preload. The launcher asks this of the command, and the shim of each
// descendant.
#pragma once

#include "profiler/recording/obstacle_kind.h"
#include "shim/children/elf_view.h"
#include "shim/environment.h"

namespace allocswap::shim {

using ObstacleKind = ObstacleKinds::Kind;

// A path on the stack. One that does not fit is empty, and so names no file.
class ShortPath {
 public:
  ShortPath() { text_[0] = '\0'; }
  void assign(std::initializer_list<std::string_view> parts);
  [[nodiscard]] const char* c_str() const { return text_.data(); }

 private:
  std::array<char, 768> text_;
};

// "/proc/self/fd/NUMBER"
std::array<char, 32> path_of_descriptor(int number);

struct LinkableAllocator {
  std::string_view name;
  std::string_view file_stem;  // How the name of every build that replaces malloc starts.
  std::string_view api_prefixes;
};

struct Examination {
  ObstacleKind obstacle = ObstacleKinds::kNone;
  const LinkableAllocator* linked = nullptr;
  std::string_view symbol = {};  // Of the linked allocator's own API.
};

// What the contents of the file tell, and those of its libraries if it links an allocator.
Examination examine_binary(const ElfView& file, std::string_view real_path, Variables variables);
ObstacleKind examine_privileges(const char* path);
// Whether all else that the loader brings into the process can live with us and with `allocator`, which is
// empty if we preload none.
ObstacleKind examine_company(const ElfView& file, std::string_view real_path, std::string_view allocator,
                             Variables variables);

// The first word of a script's #! line, and the rest of that line. Empty for any other file.
std::pair<std::string_view, std::string_view> interpreter_line(std::string_view bytes);
// If `file` is glibc's loader, the program that `arguments` tell it to run. Otherwise null.
const char* program_behind_loader(const ElfView& file, char* const* arguments);
// True if `path` matches a pattern of --only: by its last part, or whole if the pattern has a slash.
bool matches_pattern(const char* pattern, const char* path);

}  // namespace allocswap::shim
