#include "shim/backend.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "shim/environment.h"
#include "shim/loaded_object.h"
#include "shim/settings.h"

namespace allocswap::shim {
namespace {

template <auto Member, typename Result, typename... Arguments>
Result resolve_then_call(Arguments... arguments) {
  resolve_backend();
  return (backend.*Member)(arguments...);
}

constinit Backend unrounded{};  // The allocator's own functions, where `backend` holds wrappers.

size_t round_tiny(size_t size) { return std::max<size_t>(size, 16); }

void round_tiny_blocks() {
  backend.malloc = [](size_t size) { return unrounded.malloc(round_tiny(size)); };
  backend.realloc = [](void* block, size_t size) { return unrounded.realloc(block, round_tiny(size)); };
  backend.calloc = [](size_t count, size_t size) {
    const bool tiny = count < 16 && size < 16;
    return tiny ? unrounded.calloc(1, round_tiny(count * size)) : unrounded.calloc(count, size);
  };
}

void* find_core_function(const char* name) {
  if (find_setting(settings::kUseLibc) != nullptr) return find_in_libc(name);
  if (const char* prefix = find_setting(settings::kPrefix)) {
    std::array<char, 64> prefixed{};
    const size_t length = std::min<size_t>(std::strcspn(prefix, ","), 32);
    std::memcpy(prefixed.data(), prefix, length);
    std::memcpy(prefixed.data() + length, name, std::strlen(name) + 1);
    if (void* function = find_later(prefixed.data())) return function;
  }
  return find_later(name);
}

template <typename Function>
void bind(Function*& slot, const char* name) {
  slot = reinterpret_cast<Function*>(find_core_function(name));
}

bool program_has_operators() {
  return std::any_of(settings::kReplaceableOperators.begin(), settings::kReplaceableOperators.end(),
                     find_earlier);
}

template <typename Visitor>
void visit_allocator(Visitor visit) {
  visit_objects([&](const LoadedObject& object) {
    if (!object.contains(reinterpret_cast<void*>(unrounded.malloc))) return false;
    visit(object);
    return true;
  });
}

// mimalloc returns null without setting errno, but it tells a handler.
void make_failures_set_errno() {
  using Handler = void(int, void*);
  auto* set_handler = reinterpret_cast<void (*)(Handler*, void*)>(find_backend_function("mi_register_error"));
  if (set_handler == nullptr) return;
  set_handler(
      [](int error, void*) {
        if (error == ENOMEM || error == EOVERFLOW) errno = ENOMEM;
        if (error == EFAULT) __builtin_trap();  // A hardened build found its heap corrupt.
      },
      nullptr);
}

}  // namespace

constinit Backend backend{
    .malloc = resolve_then_call<&Backend::malloc>,
    .free = resolve_then_call<&Backend::free>,
    .calloc = resolve_then_call<&Backend::calloc>,
    .realloc = resolve_then_call<&Backend::realloc>,
    .posix_memalign = resolve_then_call<&Backend::posix_memalign>,
    .malloc_usable_size = resolve_then_call<&Backend::malloc_usable_size>,
    .serves_operators = false,
    .resolved = false,
    .program_has_malloc = false,
    .program_aligns = false,
    .is_libc_wrapper = false,
};

// Runs while there is one thread: in our constructor at the latest, and pthread_create allocates.
void resolve_backend() {
  if (backend.resolved) return;
  bind(unrounded.malloc, "malloc");
  bind(unrounded.free, "free");
  bind(unrounded.calloc, "calloc");
  bind(unrounded.realloc, "realloc");
  bind(unrounded.posix_memalign, "posix_memalign");
  bind(unrounded.malloc_usable_size, "malloc_usable_size");
  backend = unrounded;
  if (find_setting(settings::kAlign16) != nullptr) round_tiny_blocks();
  backend.program_has_malloc = find_earlier("malloc") != nullptr;
  backend.program_aligns = find_earlier("posix_memalign") != nullptr;
  backend.serves_operators = !backend.program_has_malloc && !program_has_operators();
  visit_allocator(
      [](const LoadedObject& object) { backend.is_libc_wrapper = object.imports("__libc_malloc"); });
  backend.resolved = true;
  make_failures_set_errno();
}

void* find_backend_function(const char* name) {
  resolve_backend();
  void* function = nullptr;
  visit_allocator([&](const LoadedObject& object) { function = object.find(name); });
  return function;
}

const char* serving_file() {
  resolve_backend();
  const char* path = "";
  if (!backend.program_has_malloc) visit_allocator([&](const LoadedObject& object) { path = object.path(); });
  return path;
}

}  // namespace allocswap::shim
