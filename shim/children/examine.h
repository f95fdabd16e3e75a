// Whether a program can take the preload. The launcher asks this of the command, and the shim of each
// descendant.
#pragma once

#include <fcntl.h>

#include <algorithm>

#include "profiler/recording/obstacle_kind.h"
#include "shim/children/elf_view.h"
#include "shim/loader/allocators.h"
#include "shim/loader/environment.h"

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

struct Examination {
  ObstacleKind obstacle = ObstacleKinds::kNone;
  const KnownAllocator* linked = nullptr;
  std::string_view symbol = {};  // Of the linked allocator's own API.
};

// What the contents of the file tell, and those of its libraries if it links an allocator.
Examination examine_binary(const ElfView& file, std::string_view real_path, Variables variables);
ObstacleKind examine_privileges(const char* path);

// What a program would be started with.
struct Swap {
  std::string_view allocator;  // The path of the one that we preload, if any.
  const char* words;           // Those of settings::kVariable, or null.
  Variables variables;
};

// What keeps that swap from the program, but for its privileges. `found` is the examination of `file`.
ObstacleKind judge(const ElfView& file, std::string_view real_path, const Examination& found,
                   const Swap& swap);

// The first word of a script's #! line, and the rest of that line. Empty for any other file.
std::pair<std::string_view, std::string_view> interpreter_line(std::string_view bytes);
// If `file` is glibc's loader, the program that `arguments` tell it to run. Otherwise null.
const char* program_behind_loader(const ElfView& file, char* const* arguments);

// Follows #! lines, and glibc's loader, to the file that will run. `visit` gets the path and the file of each
// step, and whether it is that one. `path` starts at the descriptor `folder`.
template <typename Visitor>
void follow_to_binary(int folder, const char* path, char* const* arguments, Visitor visit) {
  constexpr int kLongestChain = 5;  // The kernel's limit.
  std::array<char, 256> interpreter;
  for (int step = 0; step < kLongestChain && path != nullptr; ++step, folder = AT_FDCWD) {
    const MappedFile file(folder, path);
    const char* program = step == 0 ? program_behind_loader(ElfView(file.bytes()), arguments) : nullptr;
    const std::string_view name = interpreter_line(file.bytes()).first;
    visit(path, file, program == nullptr && name.empty());
    *std::copy(name.begin(), name.end(), interpreter.begin()) = '\0';
    path = name.empty() ? program : interpreter.data();
  }
}

// True if `path` matches a pattern of --only: by its last part, or whole if the pattern has a slash.
bool matches_pattern(const char* pattern, const char* path);

}  // namespace allocswap::shim
