#include "launcher/report/launch_text.h"

#include "support/error.h"
#include "support/terminal.h"

namespace allocswap {

std::string describe(const Notice& notice) {
  const std::string subject = cat("'", notice.subject, "'");
  const auto no_direct = [](const char* reason) { return cat("+direct is left out, since ", reason); };
  switch (notice.kind) {
    case Notice::kSettingIgnored:
      return cat(subject, " has no effect on ", notice.allocator, ", and is left out");
    case Notice::kSettingUnchecked:
      return cat(subject, " is passed on unchecked, since ", notice.allocator,
                 " is newer than the versions that we know");
    case Notice::kTrimActsAsLean:
      return "mimalloc's release call has no effect on a timer, so +trim purges at each free, as +lean does";
    case Notice::kTrimNeedsMallocTrim:
      return "+trim has an effect on this library only if it defines malloc_trim";
    case Notice::kTrimNeedsSmallPages:
      return "+trim may give back little, as this tcmalloc's pages are smaller than the kernel's; use +lean";
    case Notice::kHugePagesStayPinned:
      return "this mimalloc never gives back memory that is on huge pages; leave out +thp to save memory";
    case Notice::kKernelHasNoHugePages:
      return cat("+thp has no effect: this kernel's huge-page mode is ", subject,
                 "; as root, write madvise to /sys/kernel/mm/transparent_hugepage/enabled");
    case Notice::kHugePagesAreVast:
      return cat("this kernel's huge pages have ", notice.subject,
                 ", so +thp can add that much to each heap");
    case Notice::kPrefaultNeedsOtherBackend:
      return "+prefault is left out, since it needs glibc, jemalloc or mimalloc";
    case Notice::kPrefaultNeedsOtherKernel:
      return "+prefault is left out, since it needs Linux 5.14, with huge pages of 2 MiB";
    case Notice::kPreloadLeftOut:
      return cat(subject, " is left out of LD_PRELOAD, since --backend chooses the allocator");
    case Notice::kOnlyCannotSee:
      return cat("--only cannot see which programs ", subject,
                 " starts; put allocswap in front of them instead");
    case Notice::kDirectNeedsZydis:
      return no_direct("it needs x86-64, and an allocswap that was built with Zydis 4");
    case Notice::kDirectForbidden:
      return no_direct("this system forbids changing code");
    case Notice::kDirectUnderAudit:
      return no_direct("LD_AUDIT expects to see every call");
    case Notice::kDirectNeedsCache:
      return no_direct("it needs a private cache folder; set HOME or XDG_CACHE_HOME");
    default:
      return no_direct("its plans could not be saved");
  }
}

std::string describe(const Obstacle& obstacle) {
  const auto it = [&](const auto&... parts) { return cat("'", obstacle.program, "' ", parts...); };
  switch (obstacle.kind) {
    case Obstacle::kGoWithC:
      return it("is a Go program, so only its C code uses malloc");
    case Obstacle::kStatic:
      return it("is statically linked");
    case Obstacle::kStaticGo:
      return it("is a static Go program, with Go's own heap");
    case Obstacle::kSetuid:
      return it("is setuid, so the loader ignores preloads");
    case Obstacle::kSetgid:
      return it("is setgid, so the loader ignores preloads");
    case Obstacle::kCapabilities:
      return it("has file capabilities, so the loader ignores preloads");
    case Obstacle::kEnvironmentCleared:
      return it("was started with LD_PRELOAD cleared");
    case Obstacle::k32Bit:
      return it("is a 32-bit program");
    case Obstacle::kForeign:
      return it("is damaged, or built for another processor");
    case Obstacle::kMusl:
      return it("uses musl, not glibc");
    case Obstacle::kOldLibc:
      return it("brings a glibc that is older than 2.35");
    case Obstacle::kSanitizer:
      return it("runs with a sanitizer, and must keep the sanitizer's malloc");
    case Obstacle::kFilesOutOfReach:
      return it("was started as a user, or in a root, that cannot read the preloaded files");
    case Obstacle::kUnreadable:
      return it("could not be opened to be checked");
    case Obstacle::kSandbox:
      return it("was started under a seccomp filter that could kill it for a call of ours");
    case Obstacle::kOwnMalloc:
      return it("has its own malloc built in");
    case Obstacle::kOwnApi:
      return obstacle.symbol.empty()
                 ? it("links another allocator and calls its own API")
                 : it("links ", obstacle.allocator, " and calls its own API (", obstacle.symbol, ")");
    case Obstacle::kOwnRuntime:
      return it(
          "ships a libstdc++ that clashes with the one that this allocator needs (mimalloc needs none)");
    case Obstacle::kAuditor:
      return it(
          "runs with an auditor such as LD_AUDIT, where this allocator needs "
          "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192");
    case Obstacle::kOtherAllocator:
      return cat("its calls went to ", obstacle.allocator);
    case Obstacle::kNoProcessTookIt:
      return "no process took the preload";
    default:
      return it("did the work without the preload: it is static, or a wrapper cleared the environment");
  }
}

void announce(const Launch& launch, bool strict) {
  if (const auto& obstacle = launch.obstacle) {
    if (strict)
      fail(describe(*obstacle), "; --strict refuses to run it, so drop --strict to run it as it is");
    const std::string allocator =
        obstacle->kind == Obstacle::kOwnApi ? obstacle->allocator : "its own allocator";
    warn(cat(describe(*obstacle),
             obstacle->is_partial() ? "" : cat("; it runs on ", allocator, ", not swapped or counted")));
  }
  for (const Notice& notice : launch.notices) warn(describe(notice));
}

}  // namespace allocswap
