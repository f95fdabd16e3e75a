// While a file's code is writable it is not executable, and that file may be libc. So nothing here
// calls out, and the byte loops are volatile to keep the compiler from turning them into memcpy.
#include "shim/direct/patch.h"

#include "shim/direct/code_pages.h"
#include "shim/loader/settings.h"

namespace allocswap::direct {
namespace {

constexpr uint8_t kCall = 0xe8, kJump = 0xe9, kReturn = 0xc3, kTrap = 0xcc;
constexpr uint8_t kIgnoredPrefix = 0x67;  // Pads a call at the front, so that its return address stays.
// One instruction of each length that does nothing, in little-endian order.
constexpr std::array<uint64_t, kLongestSite + 1> kNoOperation{0,        0x90,     0x9066,    0x1f0f,
                                                              0x401f0f, 0x441f0f, 0x441f0f66};

uint64_t to_number(const volatile uint8_t* bytes, size_t length) {
  uint64_t number = 0;
  for (size_t index = 0; index < length; ++index) number |= uint64_t{bytes[index]} << 8 * index;
  return number;
}

struct Replacement {
  enum Kind { kNone, kBound, kInlined } kind;
  uint64_t code;
};

Replacement replacement_for(const Site& site, uintptr_t address, const Callee& callee) {
  if (callee.address == 0 || site.length < 5 || site.length > kLongestSite) return {};
  if (const Leaf* leaf = callee.leaf; leaf != nullptr && leaf->length + site.is_jump <= site.length) {
    const uint64_t rest = site.is_jump != 0 ? kReturn : kNoOperation[site.length - leaf->length];
    return {Replacement::kInlined, to_number(leaf->code.data(), leaf->length) | rest << 8 * leaf->length};
  }
  const auto distance =
      static_cast<int64_t>(callee.address - address - (site.is_jump != 0 ? 5 : site.length));
  if (distance != static_cast<int32_t>(distance)) return {};
  const uint64_t operand = uint64_t{static_cast<uint32_t>(distance)} << 8;
  if (site.is_jump != 0) return {Replacement::kBound, kJump | operand | uint64_t{kTrap} << 40};
  return {Replacement::kBound, site.length == 5 ? kCall | operand : kIgnoredPrefix | (kCall | operand) << 8};
}

class SegmentPatcher {
 public:
  SegmentPatcher(const shim::LoadedObject& object, const ElfW(Phdr) & segment, const Plan& plan,
                 const Callee* callees)
      : base_(object.base()),
        start_(base_ + segment.p_vaddr),
        end_(start_ + segment.p_memsz),
        plan_(plan),
        callees_(callees) {}

  void run(Tally& tally) const {
    const uintptr_t first_page = start_ & ~(kCodePage - 1);
    if (!page_call(SYS_mprotect, first_page, end_ - first_page, PROT_READ | PROT_WRITE)) return;
    copy_pages(tally);
    for (const Site& site : plan_.sites) {
      const Replacement replacement = replacement_at(site);
      auto* code = reinterpret_cast<volatile uint8_t*>(base_ + site.address);
      if (replacement.kind == Replacement::kNone ||
          to_number(code, site.length) != to_number(site.code.data(), site.length)) {
        continue;
      }
      for (size_t index = 0; index < site.length; ++index) code[index] = replacement.code >> 8 * index;
      ++tally.bound;
      if (replacement.kind == Replacement::kInlined) ++tally.inlined;
    }
    if (page_call(SYS_mprotect, first_page, end_ - first_page, PROT_READ | PROT_EXEC)) return;
    // Refused for this file alone. Back to the file's own pages, which were executable before.
    page_call(SYS_madvise, first_page, end_ - first_page, MADV_DONTNEED);
    page_call(SYS_mprotect, first_page, end_ - first_page, PROT_READ | PROT_EXEC);
  }

 private:
  [[nodiscard]] Replacement replacement_at(const Site& site) const {
    const uintptr_t address = base_ + site.address;
    if (address < start_ || address + site.length > end_ || site.slot >= plan_.slots.size()) return {};
    return replacement_for(site, address, callees_[site.slot]);
  }

  // One request for each run of pages is cheaper than a fault for each page.
  void copy_pages(Tally& tally) const {
    uintptr_t run_start = 0;
    uintptr_t run_end = 0;
    const auto finish_run = [&] {
      if (run_end > run_start)
        page_call(SYS_madvise, run_start, run_end - run_start, settings::kPopulateWrite);
      tally.pages += (run_end - run_start) / kCodePage;
    };
    for (const Site& site : plan_.sites) {
      const uintptr_t address = base_ + site.address;
      if (address + site.length <= run_end || replacement_at(site).kind == Replacement::kNone) continue;
      if (const uintptr_t page = address & ~(kCodePage - 1); page > run_end) {
        finish_run();
        run_start = page;
      }
      run_end = (address + site.length + kCodePage - 1) & ~(kCodePage - 1);
    }
    finish_run();
  }

  uintptr_t base_, start_, end_;
  const Plan& plan_;
  const Callee* callees_;
};

}  // namespace

void patch_sites(const shim::LoadedObject& object, const Plan& plan, const Callee* callees, Tally& tally) {
  for (const auto& segment : object.segments()) {
    if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X))
      SegmentPatcher(object, segment, plan, callees).run(tally);
  }
}

}  // namespace allocswap::direct
