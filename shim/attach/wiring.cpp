#include "shim/attach/wiring.h"

#include <algorithm>
#include <string_view>

#include "profiler/capture/private_memory.h"
#include "shim/attach/hooks.h"
#include "shim/loader/rebind.h"
#include "shim/loader/settings.h"

namespace allocswap::shim {
namespace {

constinit std::optional<LoadedObject> malloc_definer;

std::optional<LoadedObject> definer_of(const char* name) {
  return find_object(
      [&](const LoadedObject& object) { return object.is_relocated() && object.find(name) != nullptr; });
}

bool is_part_of_allocator(const LoadedObject& object) {
  return recording::is_own_library(object.path()) || object.is_known_allocator() ||
         (malloc_definer && object.start() == malloc_definer->start());
}

// libc's own calls show where the loader really binds, whatever the versions of the symbols.
bool reaches(const LoadedObject& libc, const void* function) {
  const auto program = find_object([](const LoadedObject&) { return true; });
  bool agrees = true;
  libc.visit_slots([&](void* slot, std::string_view name) {
    // On Arm, it is bound only at libc's first call.
    if (name != "malloc" || (libc.contains(slot) && slot != libc.find("malloc"))) return;
    agrees = agrees && (slot == function || (program && program->contains(slot)));
  });
  return agrees;
}

const Hook* hook_named(const char* name) {
  const auto hooks = all_hooks();
  const auto hook = std::find_if(hooks.begin(), hooks.end(), [&](const Hook& each) {
    return *each.real != nullptr && each.name()[0] == name[0] && each.function->is_named(name);
  });
  return hook != hooks.end() ? &*hook : nullptr;
}

// An allocator's calls to itself must not be counted again, so its slots lead straight to it. True if the
// object may take the address of a function that is hooked, and not only call it.
bool rewire_slots(const LoadedObject& object, bool through_hooks) {
  const bool is_inner = is_part_of_allocator(object) && !object.is_libc();
  bool takes_address = false;
  rebind_slots(object, [&](const Slot& slot) -> void* {
    const Hook* hook = hook_named(slot.name);
    if (hook == nullptr) return nullptr;
    const bool is_lazy = object.is_lazy_slot(*slot.place);
    takes_address = takes_address || !is_lazy;
    const bool is_unbound =
        is_lazy && object.contains(slot.held) &&
        (is_inner ? slot.held != object.find(slot.name) : object.find(slot.name) == nullptr);
    if (slot.held != *hook->real && slot.held != hook->wrapper && !(through_hooks && is_unbound))
      return nullptr;
    return through_hooks && !is_inner ? hook->wrapper : *hook->real;
  });
  return takes_address;
}

// A program may have copied a function's address into a variable of its own. It may also have protected any
// of its pages since.
void rewire_variables(const LoadedObject& object, const LoadedObject& allocator, bool through_hooks) {
  constexpr size_t kMostBytes = 16 << 20;  // This bounds the pause.
  const LoadedObject source = through_hooks ? allocator : this_library();
  const auto rewire_variable = [&](void*& variable) {
    void* held = __atomic_load_n(&variable, __ATOMIC_RELAXED);
    if (!source.contains(held)) return;
    for (const Hook& hook : all_hooks()) {
      if (hook.function->family != Function::kSystem && held == (through_hooks ? *hook.real : hook.wrapper) &&
          capture::advise_memory(
              reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(&variable) & -processor::page_size()), 1,
              settings::kPopulateWrite))
        __atomic_compare_exchange_n(&variable, &held, through_hooks ? hook.wrapper : *hook.real, false,
                                    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    }
  };
  for (const auto& segment : object.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const uintptr_t first = object.base() + segment.p_vaddr, start = first & -processor::page_size();
    const std::span variables(reinterpret_cast<void**>(start),
                              std::min(first + segment.p_memsz - start, kMostBytes) / sizeof(void*));
    if (capture::advise_memory(variables.data(), variables.size_bytes(), settings::kPopulateRead))
      std::for_each(variables.begin(), variables.end(), rewire_variable);
  }
}

// So that libraries which are loaded later, and dlsym, find the hooks too.
void rewire_definitions(const LoadedObject& object, bool through_hooks) {
  std::optional<Writable> writable;
  for (const Hook& hook : all_hooks()) {
    if (*hook.real == nullptr || object.find(hook.name()) != (through_hooks ? *hook.real : hook.wrapper))
      continue;
    if (!writable) writable.emplace(object, object.symbol_table());
    if (*writable) object.redefine(hook.name(), through_hooks ? hook.wrapper : *hook.real);
  }
}

}  // namespace

std::optional<LoadedObject> choose_functions() {
  malloc_definer.reset();
  const auto definer = definer_of("malloc");
  if (!definer || *definer->path() == '\0' || !(definer->is_libc() || is_part_of_allocator(*definer)) ||
      !reaches(loaded_libc(), definer->find("malloc")))
    return std::nullopt;
  malloc_definer = definer;
  // An allocator that a plugin brought along serves nothing.
  const auto serves = [&](const std::optional<LoadedObject>& object) {
    return object && (object->start() == definer->start() || recording::is_own_library(object->path()) ||
                      (recording::is_own_library(definer->path()) && object->is_known_allocator()));
  };
  const auto allocator = find_object([](const LoadedObject& object) { return object.is_known_allocator(); });
  const bool has_own_operators = !std::all_of(kBasicOperators.begin(), kBasicOperators.end(),
                                              [&](const char* name) { return serves(definer_of(name)); });
  for (const Hook& hook : all_hooks()) {
    const auto owner = hook.function->family == Function::kExtension ? allocator : definer_of(hook.name());
    if (owner && (hook.function->family == Function::kSystem ||
                  (serves(owner) && (hook.function->family != Function::kDerived || !owner->is_libc()) &&
                   (hook.function->family != Function::kOperator || !has_own_operators))))
      *hook.real = owner->find(hook.name());
  }
  return definer;
}

// The allocator's slots are bound first, or the loader could bind them to a hook.
void rewire(bool through_hooks) {
  const auto each_object = [](auto act) {
    visit_objects([&](const LoadedObject& object) {
      if (object.is_relocated() && !object.is_this_library() && !object.is_loader()) act(object);
      return false;
    });
  };
  each_object([&](const LoadedObject& object) {
    if (through_hooks && is_part_of_allocator(object)) rewire_slots(object, true);
  });
  each_object([&](const LoadedObject& object) { rewire_definitions(object, through_hooks); });
  each_object([&](const LoadedObject& object) {
    if (rewire_slots(object, through_hooks) && malloc_definer && !is_part_of_allocator(object) &&
        !object.is_libc())
      rewire_variables(object, *malloc_definer, through_hooks);
  });
}

void call_libc_directly() {
  // A program has its own copy of a variable that it uses.
  rebind_slots(this_library(), [libc = loaded_libc()](const Slot& slot) {
    return slot.name != std::string_view("__libc_single_threaded") ? libc.find(slot.name) : nullptr;
  });
}

}  // namespace allocswap::shim
