#include "profiler/capture/site_table.h"

#include "profiler/capture/modules.h"
#include "profiler/capture/private_memory.h"
#include "profiler/capture/state.h"

namespace allocswap::capture {
namespace {

recording::Frame frame_of(uint16_t module, uintptr_t address) {
  if (module == Stack::kInterpreted) return recording::kInterpreted | address;
  if (module == 0) return address == recording::kCutFrame ? address : recording::kGenerated | address;
  return recording::make_frame(module, address - (module < kFirstUnloadable ? module_at(module).base : 0));
}

}  // namespace

// The slot that holds `key`, or else the empty one where it would go.
SiteTable::Slot& SiteTable::Slots::probe(uint64_t key) {
  auto* slots = reinterpret_cast<Slot*>(this + 1);
  for (size_t index = key >> 1;; ++index) {
    Slot& slot = slots[index & (capacity - 1)];
    const uint64_t held = slot.key.load(std::memory_order_relaxed);
    if (held == key || held == 0) return slot;
  }
}

const SiteTable::Slot* SiteTable::find(uint64_t key) {
  Slots* slots = slots_.load(std::memory_order_acquire);
  if (slots == nullptr) return nullptr;
  const Slot& slot = slots->probe(key);
  return slot.key.load(std::memory_order_acquire) == key ? &slot : nullptr;
}

recording::Site* SiteTable::find_or_add(const Stack& stack, uint32_t stripe, ChunkWriter& writer) {
  const uint64_t key = (stack.hash + stripe * uint64_t{0x9e3779b97f4a7c15}) | 1;
  const Slot* slot = find(key);
  return slot != nullptr ? slot->site : add(stack, key, writer);
}

void SiteTable::add_line(uint64_t id) {
  const Locked locked(growth_.lock);
  if (Slots* slots = with_room()) {
    ++slots->count;
    slots->probe(key_of_line(id)).key.store(key_of_line(id), std::memory_order_release);
  }
}

SiteTable::Slots* SiteTable::with_room() {
  Slots* old = slots_.load(std::memory_order_relaxed);
  if (old != nullptr && old->count < old->capacity / 2) return old;
  const size_t capacity = old != nullptr ? 4 * old->capacity : 512;
  auto* grown = static_cast<Slots*>(grow_private(nullptr, 0, sizeof(Slots) + capacity * sizeof(Slot)));
  if (grown == nullptr) return nullptr;
  *grown = {capacity, old != nullptr ? old->count : 0, old};
  for (size_t index = 0; old != nullptr && index < old->capacity; ++index) {
    const Slot& from = reinterpret_cast<Slot*>(old + 1)[index];
    const uint64_t key = from.key.load(std::memory_order_relaxed);
    if (key == 0) continue;
    Slot& to = grown->probe(key);
    to.site = from.site;
    to.key.store(key, std::memory_order_relaxed);
  }
  slots_.store(grown, std::memory_order_release);
  return grown;
}

[[gnu::noinline]] recording::Site* SiteTable::add(const Stack& stack, uint64_t key, ChunkWriter& writer) {
  using recording::Site;
  const Locked locked(growth_.lock);
  // Made first, while there is sure to be room.
  if (overflow_ == nullptr)
    overflow_ = writer.append<Site>(0, ChunkWriter::Priority::kEssential, [](Site&) {});
  if (Slots* slots = with_room()) {
    Slot& slot = slots->probe(key);
    if (slot.key.load(std::memory_order_relaxed) == key) return slot.site;
    for (size_t level = 0; level < stack.depth; ++level) {
      const uint16_t index = stack.module(level);
      if (index != 0 && index != Stack::kInterpreted)
        record_module(index,
                      stack.address(level) + (index < kFirstUnloadable ? 0 : module_at(index).base) - 1);
      if (index == 0 && stack.address(level) != recording::kCutFrame)
        process.record->has_generated_code.set(1);
    }
    const auto fill = [&](Site& site) {
      site.depth = stack.depth;
      auto* frames = reinterpret_cast<recording::Frame*>(&site + 1);
      for (size_t level = 0; level < stack.depth; ++level)
        frames[level] = frame_of(stack.module(level), stack.address(level));
    };
    slot.site =
        writer.append<Site>(stack.depth * sizeof(recording::Frame), ChunkWriter::Priority::kSite, fill);
    if (slot.site != nullptr) {
      ++slots->count;
      slot.key.store(key, std::memory_order_release);
      return slot.site;
    }
  }
  return overflow_;
}

void SiteTable::visit_memory(VisitMemory visit) {
  for (Slots *slots = slots_, *next = nullptr; slots != nullptr; slots = next) {
    next = slots->outgrown;
    visit(slots, sizeof(Slots) + slots->capacity * sizeof(Slot));
  }
}

}  // namespace allocswap::capture
