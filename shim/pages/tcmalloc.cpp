// gperftools has no switch for huge pages, but it lets a program replace its source of memory.
#include <array>
#include <cstdint>

#include "shim/pages/huge_pages.h"
#include "shim/swap/backend.h"

// The layout of gperftools' class of this name: two destructor slots, then Alloc.
class SysAllocator {
 public:
  virtual void destroy() {}
  virtual void destroy_and_free() {}
  virtual void* allocate(size_t /*size*/, size_t* /*actual_size*/, size_t /*alignment*/) { return nullptr; }

 protected:
  ~SysAllocator() = default;
};

// That of its MallocExtension, which is public and so fixed, as far as the two functions that we need.
struct MallocExtension {
  struct Functions {
    std::array<void*, 15> others;
    SysAllocator* (*get_system_allocator)(MallocExtension*);
    void (*set_system_allocator)(MallocExtension*, SysAllocator*);
  };

  [[gnu::weak]] ALLOCSWAP_EXPORT static MallocExtension* instance();

  const Functions* functions;
};

namespace {

namespace shim = allocswap::shim;

// Runs under tcmalloc's spin lock, so it must not allocate.
class HugePageSource final : public SysAllocator {
 public:
  SysAllocator* inner = nullptr;

  void* allocate(size_t size, size_t* actual_size, size_t alignment) override {
    const size_t huge_page = allocswap::processor::huge_page_size();
    // A caller that does not ask for the actual size cannot use the extra.
    if (actual_size == nullptr || size > SIZE_MAX - huge_page) {
      return inner->allocate(size, actual_size, alignment);
    }
    void* start = inner->allocate((size + huge_page - 1) & -huge_page, actual_size,
                                  alignment < huge_page ? huge_page : alignment);
    if (start != nullptr) shim::advise_huge_pages(start, *actual_size);
    return start;
  }
};

constinit HugePageSource source;

// A tcmalloc that was linked with -Bsymbolic-functions, as Ubuntu's is, never calls our override. Only what
// it mapped before now then stays on small pages.
[[gnu::constructor]] void take_over_late() {
  if (source.inner != nullptr || &MallocExtension::instance == nullptr) return;
  MallocExtension* tcmalloc = MallocExtension::instance();
  source.inner = tcmalloc->functions->get_system_allocator(tcmalloc);
  if (source.inner != nullptr) tcmalloc->functions->set_system_allocator(tcmalloc, &source);
}

}  // namespace

ALLOCSWAP_EXPORT SysAllocator* tc_get_sysalloc_override(SysAllocator* original) {
  source.inner = original;
  return &source;
}
