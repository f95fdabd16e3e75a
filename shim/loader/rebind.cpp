#include "shim/loader/rebind.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "kernel/system_call.h"

namespace allocswap::shim {

Writable::Writable(const LoadedObject& object, const void* address) {
  const uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
  for (const auto& segment : object.segments()) {
    // The loader protects only whole pages of the part that it has relocated.
    const bool is_relocated = segment.p_type == PT_GNU_RELRO;
    if (!is_relocated && (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0)) continue;
    const uintptr_t start = (object.base() + segment.p_vaddr) & page_mask;
    const uintptr_t end =
        (object.base() + segment.p_vaddr + segment.p_memsz) & (is_relocated ? page_mask : ~0UL);
    if (reinterpret_cast<uintptr_t>(address) - start >= end - start) continue;
    start_ = reinterpret_cast<void*>(start);
    size_ = end - start;
    protection_ = PROT_READ | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    // Where the tables share a segment with code, their pages need not stay executable.
    // MemoryDenyWriteExecute would refuse that.
    if (const uintptr_t past_tables = protection_ != PROT_READ ? object.end_of_tables(end) : 0;
        reinterpret_cast<uintptr_t>(address) < past_tables) {
      size_ = past_tables - start;
      protection_ = PROT_READ;
    }
    is_writable_ = system_call(SYS_mprotect, start_, size_, protection_ | PROT_WRITE) == 0;
    return;
  }
}

Writable::~Writable() {
  if (size_ != 0 && is_writable_) system_call(SYS_mprotect, start_, size_, protection_);
}

bool rebind(const LoadedObject& object, std::string_view name, void* function) {
  void* const* last = nullptr;
  rebind_slots(object,
               [&](const Slot& slot) { return slot.name == name ? (last = slot.place, function) : nullptr; });
  return last != nullptr && *last == function;
}

}  // namespace allocswap::shim
