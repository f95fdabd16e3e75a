// gperftools has no switch for huge pages, but it lets a program replace its source of memory.
#include <cstdint>

#include "shim/backend.h"
#include "shim/pages/huge_pages.h"

// The layout of gperftools' class of this name: two destructor slots, then Alloc.
class SysAllocator {
 public:
  virtual void destroy() {}
  virtual void destroy_and_free() {}
  virtual void* allocate(size_t /*size*/, size_t* /*actual_size*/, size_t /*alignment*/) { return nullptr; }

 protected:
  ~SysAllocator() = default;
};

namespace {

namespace shim = allocswap::shim;

// Runs under tcmalloc's spin lock, so it must not allocate.
class HugePageSource final : public SysAllocator {
 public:
  SysAllocator* inner = nullptr;

  void* allocate(size_t size, size_t* actual_size, size_t alignment) override {
    // A caller that does not ask for the actual size cannot use the extra.
    if (actual_size == nullptr || size > SIZE_MAX - shim::kHugePage) {
      return inner->allocate(size, actual_size, alignment);
    }
    void* start = inner->allocate(shim::whole_huge_pages(size), actual_size,
                                  alignment < shim::kHugePage ? shim::kHugePage : alignment);
    if (start != nullptr) shim::advise_huge_pages(start, *actual_size);
    return start;
  }
};

constinit HugePageSource source;

}  // namespace

ALLOCSWAP_EXPORT SysAllocator* tc_get_sysalloc_override(SysAllocator* original) {
  source.inner = original;
  return &source;
}
