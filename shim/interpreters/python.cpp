// Reads the frames of CPython from its structures, since its functions for that allocate.
#include "shim/interpreters/interpreters.h"
#include "shim/interpreters/pymalloc.h"

namespace allocswap::shim {
namespace {

using capture::peek;

// Offsets within its structures, in a 64-bit build with the GIL. 0 where a version has no such field.
struct PythonVersion {
  int minor;
  // A "call" is the CFrame that the evaluator keeps on the native stack. The top frame is in it where
  // `has_frame` says so, and otherwise in the thread's state.
  struct {
    uint8_t of_thread, previous;
    bool has_frame;
  } call;
  uint8_t top_frame;
  struct {
    uint8_t previous, code, instruction, owner, is_entry;
  } frame;
  struct {
    uint8_t size, name, file, first_line, first_traceable, line_table;
  } code;
  struct {
    uint8_t ascii, other;
  } letters;
};
constexpr std::array kPythons{
    PythonVersion{10, {48, 8, false}, 24, {24, 32, 96, 0, 0}, {176, 112, 104, 40, 0, 120}, {48, 72}},
    PythonVersion{11, {56, 16, true}, 8, {48, 32, 56, 69, 68}, {184, 128, 112, 72, 168, 136}, {48, 72}},
    PythonVersion{12, {56, 8, true}, 0, {8, 0, 56, 70, 0}, {192, 128, 112, 68, 176, 136}, {40, 56}},
    PythonVersion{13, {0, 0, false}, 72, {8, 0, 56, 70, 0}, {200, 128, 112, 68, 184, 136}, {40, 56}},
    PythonVersion{14, {0, 0, false}, 72, {8, 0, 56, 74, 0}, {208, 128, 112, 68, 192, 136}, {40, 56}},
};
// These are the same in all.
constexpr uintptr_t kTypeOfObject = 8, kLengthOfObject = 16, kSizeInType = 32, kStateOfString = 32,
                    kContentOfBytes = 32;
constexpr uint8_t kOwnedByGenerator = 1, kOwnedByNativeStack = 3;

constinit const PythonVersion* python = nullptr;
uintptr_t (*this_threads_state)() = nullptr;
int (*is_finalizing)() = nullptr;
int (*line_at)(uintptr_t code, int offset) = nullptr;

capture::Letters letters_of_str(uintptr_t object) {
  constexpr uint32_t kIsCompact = 1 << 5, kIsAscii = 1 << 6;
  const auto state = peek<uint32_t>(object + kStateOfString);
  const uint8_t width = state >> 2 & 7;
  const uintptr_t start = object + ((state & kIsAscii) != 0 ? python->letters.ascii : python->letters.other);
  const size_t size = peek(object + kLengthOfObject) * width;
  if ((state & kIsCompact) == 0 || !capture::is_readable(start, size)) return {};
  return {reinterpret_cast<const void*>(start), size, width};
}

// A function that is loaded again may have other lines.
uint64_t digest_of_lines(uintptr_t code) {
  constexpr size_t kMostBytes = 256;
  const uintptr_t table = peek(code + python->code.line_table), length = peek(table + kLengthOfObject);
  const size_t size = std::min(length, kMostBytes);
  return capture::mix_letters(
      length << 32 | peek<uint32_t>(code + python->code.first_line),
      capture::is_readable(table + kContentOfBytes, size)
          ? capture::Letters{reinterpret_cast<const void*>(table + kContentOfBytes), size}
          : capture::Letters{});
}

// False if the stack can take no more.
bool add_python_frame(capture::MixedStack& stack, uintptr_t frame) {
  // The lowest bits may be a tag.
  const uintptr_t code = peek(frame + python->frame.code) & ~uintptr_t{3};
  if (peek(peek(code + kTypeOfObject) + kSizeInType) != python->code.size) return true;
  intptr_t offset = 0;
  if (python->frame.owner == 0) {
    offset = 2 * intptr_t{peek<int>(frame + python->frame.instruction)};
  } else {
    offset = static_cast<intptr_t>(peek(frame + python->frame.instruction) - code - python->code.size);
    // A traceback too leaves out a frame that is still being set up.
    if (offset < 2 * intptr_t{peek<int>(code + python->code.first_traceable)} &&
        peek<uint8_t>(frame + python->frame.owner) != kOwnedByGenerator)
      return true;
    if (offset >= 2 * peek<intptr_t>(code + kLengthOfObject)) return true;
  }
  const uint64_t position = digest_of_lines(code) + offset;
  return stack.add(letters_of_str(peek(code + python->code.name)),
                   letters_of_str(peek(code + python->code.file)), position,
                   [&] { return line_at(code, static_cast<int>(offset)); });
}

// A thread's own frames stand still while it allocates, with the GIL or without. Only the end of the
// interpreter takes them away.
void add_python_lines(capture::MixedStack& stack) {
  constexpr int kMostFrames = 1024;
  const uintptr_t thread = is_finalizing() == 0 ? this_threads_state() : 0;
  if (thread == 0) return;
  uintptr_t call = python->call.of_thread != 0 ? peek(thread + python->call.of_thread) : 0;
  uintptr_t frame = peek((python->call.has_frame ? call : thread) + python->top_frame);
  for (int count = 0; frame != 0 && count < kMostFrames;
       ++count, frame = peek(frame + python->frame.previous)) {
    if (python->frame.owner != 0 && peek<uint8_t>(frame + python->frame.owner) >= kOwnedByNativeStack) {
      stack.place_lines(frame);
      continue;
    }
    if (!add_python_frame(stack, frame)) return;
    if (python->frame.owner == 0 ||
        (python->frame.is_entry != 0 && peek<uint8_t>(frame + python->frame.is_entry) != 0)) {
      stack.place_lines(call);
      call = peek(call + python->call.previous);
    }
  }
}

// Null for an alpha, a beta or a candidate, whose structures may yet have changed.
const PythonVersion* row_for(std::string_view version) {
  int minor = 0;
  if (!version.starts_with("3.") || version.find_first_not_of("0123456789.+") != std::string_view::npos)
    return nullptr;
  for (const char* digit = version.data() + 2; *digit >= '0' && *digit <= '9'; ++digit)
    minor = 10 * minor + *digit - '0';
  for (const PythonVersion& row : kPythons) {
    if (row.minor == minor) return &row;
  }
  return nullptr;
}

}  // namespace

std::optional<capture::Interpreter> recognise_python(const LoadedObject& file) {
  const char* (*describe)() = nullptr;
  const char* code_type = nullptr;
  if (!find_in(file, "PyCode_Type", code_type) || !find_in(file, "Py_GetVersion", describe))
    return std::nullopt;
  const std::string_view description = describe();
  const std::string_view version(description.data(), std::min(description.find(' '), description.size()));
  python = row_for(version);
  // A build that is free-threaded, or traces references, has longer objects.
  if (python == nullptr || peek(reinterpret_cast<uintptr_t>(code_type) + kSizeInType) != python->code.size ||
      !find_in(file, "PyGILState_GetThisThreadState", this_threads_state) ||
      !find_in(file, "PyCode_Addr2Line", line_at) ||
      !(find_in(file, "Py_IsFinalizing", is_finalizing) ||
        find_in(file, "_Py_IsFinalizing", is_finalizing))) {
    note_unknown_interpreter("Python", version);
    return std::nullopt;
  }
  capture::Interpreter found{.name_of_itself = "[Python itself]",
                             .name_of_heap = "[Python's object heap]",
                             .add_lines = add_python_lines};
  prepare_pymalloc(file, found);
  return found;
}

}  // namespace allocswap::shim
