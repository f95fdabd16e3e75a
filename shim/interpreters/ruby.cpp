// Reads the frames of Ruby through the functions that it has for profilers, which allocate nothing.
#include "shim/interpreters/interpreters.h"

namespace allocswap::shim {
namespace {

using capture::peek;

struct RubyVersion {
  int major, minor;
  size_t heap_step;    // A page, and as much again to align it.
  uint8_t short_text;  // Its offset in a string. Only at 24 does it come after its length.
};
constexpr std::array kRubies{RubyVersion{3, 1, 32 << 10, 16}, RubyVersion{3, 2, 128 << 10, 24},
                             RubyVersion{3, 3, 128 << 10, 24}, RubyVersion{3, 4, 128 << 10, 24},
                             RubyVersion{4, 0, 128 << 10, 24}};
// These are the same in all.
constexpr uintptr_t kDefinitionOfMethod = 16, kFunctionOfDefinition = 8, kTypeBits = 0x1f, kTypeOfString = 5;
constexpr uintptr_t kHasTextElsewhere = 1 << 13, kLengthOfString = 16, kTextOfString = 24;

constinit struct {
  int (*is_own_thread)();
  int (*is_collecting)();
  int (*list_frames)(int first, int most, uint64_t* frames, int* lines);
  uintptr_t (*label_of)(uint64_t frame);
  uintptr_t (*path_of)(uint64_t frame);
  const RubyVersion* version;
  const uintptr_t* class_of_code;  // 0 until the machine is ready.
} ruby{};

bool is_ruby_string(uintptr_t value) { return (peek(value) & kTypeBits) == kTypeOfString; }

capture::Letters letters_of_string(uintptr_t value) {
  if (!is_ruby_string(value)) return {};
  const bool is_short = (peek(value) & kHasTextElsewhere) == 0;
  const uintptr_t start = is_short ? value + ruby.version->short_text : peek(value + kTextOfString);
  const size_t size =
      start == value + kLengthOfString ? peek(value) >> 14 & 31 : peek(value + kLengthOfString);
  return capture::is_readable(start, size) ? capture::Letters{reinterpret_cast<const void*>(start), size}
                                           : capture::Letters{};
}

// Ruby finds its thread through the loader, which must not be entered again while it allocates. A collection
// may be moving the code.
void add_ruby_lines(capture::MixedStack& stack) {
  if (!stack.has_interpreters_frame() || *ruby.class_of_code == 0 || stack.has_loaders_frame() ||
      ruby.is_own_thread() == 0 || ruby.is_collecting() != 0)
    return;
  auto& frames = stack.spare_words();
  auto& lines = stack.spare_numbers();
  const size_t count = ruby.list_frames(0, static_cast<int>(frames.size()), frames.data(), lines.data());
  // Ruby 3.1 ends with a frame that runs nothing.
  const size_t running = count > 1 && lines[count - 1] == 0 ? count - 1 : count;
  for (size_t index = 0; index < running && ruby.is_collecting() == 0; ++index) {
    const uintptr_t path = ruby.path_of(frames[index]);
    if (!is_ruby_string(path)) {
      stack.pass_through(
          reinterpret_cast<void*>(peek(peek(frames[index] + kDefinitionOfMethod) + kFunctionOfDefinition)));
    } else if (!stack.add(letters_of_string(ruby.label_of(frames[index])), letters_of_string(path),
                          lines[index], [&] { return lines[index]; })) {
      return;
    }
  }
  if (count == frames.size()) stack.cut();
}

}  // namespace

std::optional<capture::Interpreter> recognise_ruby(const LoadedObject& file) {
  const int* numbers = nullptr;
  const char* version = nullptr;
  if (!find_in(file, "rb_profile_frames", ruby.list_frames) || !find_in(file, "ruby_api_version", numbers) ||
      !find_in(file, "ruby_version", version))
    return std::nullopt;
  const bool has_all = find_in(file, "ruby_native_thread_p", ruby.is_own_thread) &&
                       find_in(file, "rb_during_gc", ruby.is_collecting) &&
                       find_in(file, "rb_profile_frame_label", ruby.label_of) &&
                       find_in(file, "rb_profile_frame_path", ruby.path_of) &&

                       find_in(file, "rb_cISeq", ruby.class_of_code);
  for (const RubyVersion& row : kRubies) {
    if (!has_all || row.major != numbers[0] || row.minor != numbers[1]) continue;
    ruby.version = &row;
    return capture::Interpreter{"[Ruby itself]", "[Ruby's object heap]", row.heap_step, add_ruby_lines};
  }
  note_unknown_interpreter("Ruby", version);
  return std::nullopt;
}

}  // namespace allocswap::shim
