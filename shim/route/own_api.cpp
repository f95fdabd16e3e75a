#include "shim/route/own_api.h"

#include <tuple>
#include <utility>

#include "shim/loader/rebind.h"
#include "shim/route/functions.h"
#include "shim/swap/backend.h"
#include "shim/swap/observer.h"

namespace allocswap::shim {
namespace {

constexpr const auto& kOwnFunctions = kFunctions<Function::kExtension>;
constinit std::array<AnyFunction*, kOwnFunctions.size()> originals{};

[[gnu::noinline]] void* call_observed(size_t index, Words words) {
  using enum Function::Action;
  const Function& function = kOwnFunctions[index];
  const recording::AllocatingFunction counted_as{function.counted_as};
  void* const block = function.block_in(words);
  const size_t size = function.size_in(words);
  const bool empties = function.action == kResizes && size == 0 && block != nullptr;
  if (backend.rounds_tiny_blocks && function.size >= 0 && round_tiny(size) != size && !empties) {
    words[function.size] = round_tiny(size);
    if (function.count >= 0) words[function.count] = 1;
  }
  const auto call = [&] { return std::apply(originals[index], words); };
  if (function.action == kFrees || empties) {
    Observer::release(empties ? recording::kReallocFree : recording::kFree, block, [](void*) {});
  } else if (block != nullptr) {
    Observer::Resize observed(block, size);
    return observed.finish(counted_as, call());
  }
  void* const result = call();
  if (const auto [made, its_size] = function.block_from(result, words); made != nullptr)
    Observer::allocated(counted_as, made, function.action == kCopiesText ? its_size : size);
  return result;
}

template <size_t Index>
void* stand_in(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
  return call_observed(Index, {first, second, third, fourth, fifth, sixth});
}

template <size_t... Indexes>
constexpr std::array<AnyFunction*, sizeof...(Indexes)> list_stand_ins(
    std::index_sequence<Indexes...> /*all*/) {
  return {stand_in<Indexes>...};
}
constexpr auto kStandIns = list_stand_ins(std::make_index_sequence<kOwnFunctions.size()>());

// Binds those of the object's calls that lead into the allocator, or will. The allocator's calls to itself
// go to the originals, or they would count twice.
void rebind_own_api(const LoadedObject& object, const LoadedObject& allocator, bool is_table_diverted) {
  const bool is_allocator = object.start() == allocator.start();
  rebind_slots(object, [&](const Slot& slot) -> void* {
    if (!allocator.contains(slot.held) && (is_table_diverted || !object.contains(slot.held))) return nullptr;
    for (size_t index = 0; index < originals.size(); ++index) {
      if (originals[index] != nullptr && kOwnFunctions[index].is_named(slot.name) &&
          (allocator.contains(slot.held) || object.find(slot.name) == nullptr))
        return reinterpret_cast<void*>(is_allocator ? originals[index] : kStandIns[index]);
    }
    return nullptr;
  });
}

}  // namespace

void divert_own_api() {
  const LoadedObject allocator = backend_object();
  if (allocator.is_libc() || backend.program_has_malloc) return;
  const Writable writable(allocator, allocator.symbol_table());
  for (size_t index = 0; index < originals.size(); ++index) {
    const char* name = kOwnFunctions[index].name.data();
    originals[index] = reinterpret_cast<AnyFunction*>(allocator.find(name));
    if (writable) allocator.redefine(name, reinterpret_cast<void*>(kStandIns[index]));
  }
  visit_objects([&](const LoadedObject& object) {
    return rebind_own_api(object, allocator, static_cast<bool>(writable)), false;
  });
}

}  // namespace allocswap::shim
