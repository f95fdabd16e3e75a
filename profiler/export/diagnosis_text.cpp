#include "profiler/export/report.h"
#include "profiler/export/site_text.h"
#include "profiler/export/summary_text.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// "by 58.0 MiB/s ±4% over the last 1.25 s"
std::string pace_of(const Rise& rise, const Cause& cause) {
  const Estimate rate = rise.rate();
  const bool is_slow = rate.value < 100.0 * kKiB;
  const std::string bar = error_bar(rate);
  return cat("by ", format_bytes(rate.value * (is_slow ? 3600 : 1)), is_slow ? " an hour" : "/s",
             bar.empty() ? "" : " ", bar, rise.until < cause.moment.seconds ? " for " : " over the last ",
             format_duration(rise.until - rise.since));
}

std::string heap_growth(const Cause& cause, const Rise& rise) {
  const bool is_one_site = cause.spot && !cause.is_spread && cause.part == MemorySample::kLive;
  return cat(is_one_site                         ? cat("the live bytes of ", site_name(*cause.spot))
             : cause.part == MemorySample::kLive ? "live bytes"
                                                 : "anonymous memory",
             " rose ", pace_of(rise, cause), ", to ", format_bytes(cause.bytes),
             cause.spot && !is_one_site ? cat(", most of all at ", site_name(*cause.spot)) : "", ".");
}

const char* doubt_in_words(Cause::Doubt doubt) {
  switch (doubt) {
    case Cause::kNeverPaused:
      return "The program worked without a pause, and a batch job that builds its data looks the same. If "
             "that data should not grow with the work, it is a leak: give it twice the work, and see.";
    case Cause::kSlowing:
      return "The growth was slowing, as a cache's does when it fills. Profile a longer run, and see whether "
             "it levels off.";
    case Cause::kWentIdle:
      return "It grew for as long as the program had work, and then the program sat idle. Profile a longer "
             "load, and see whether it levels off.";
    case Cause::kNoSiteHistory:
      return "This profile has no history of its sites. A new one can tell a leak, and name its site.";
    default:
      return "The run cannot tell a leak from a cache that is filling. Profile a longer one.";
  }
}

WordedFinding outside_malloc(const Cause& cause, const RunSummary& summary) {
  std::string source = "memory that was mapped without libc's mmap";
  std::string advice = "A runtime's own heap is the usual cause: look for an option that sizes it.";
  if (cause.spot) {
    source = cat("what ", site_name(*cause.spot), " maps");
    advice = cause.rise && cause.doubt == Cause::kNone
                 ? "Find the munmap that is missing, or bound what it keeps."
                 : "Look for an option that sizes it, or that makes it use malloc.";
  } else if (cause.part == MemorySample::kStacks) {
    source = "thread stacks";
    advice = "Join or detach each thread that ends, and bound the number that run.";
  } else if (cause.part == MemorySample::kStatic) {
    source = "static data and written pages of files";
    advice = "Look for a large global array, or a file that is mapped privately and written.";
  } else if (cause.part == MemorySample::kShared) {
    source = "shared memory";
    advice = "Look for an option that sizes the program's shared buffers.";
  }
  if (cause.spot || cause.part == MemorySample::kUnseen)
    advice = advice_on_own_heap(summary.processes).value_or(advice);
  return {"outside-malloc",
          cat("Outside malloc: ", source,
              cause.rise ? cat(" rose ", pace_of(*cause.rise, cause), ", to ") : " took ",
              format_bytes(cause.bytes), " of the ", format_bytes(cause.moment.resident()), " resident."),
          cat("This memory never passed through malloc, so no allocator can change it. ", advice,
              cause.doubt != Cause::kNone ? cat(" ", doubt_in_words(cause.doubt)) : "")};
}

WordedFinding held_memory(const Cause& cause, const RunSummary& summary) {
  const SpecTraits& traits = summary.traits;
  Strings specs{traits.with_trim, traits.with_lean,
                contains(summary.spec, "jemalloc") ? "glibc+trim" : "jemalloc+lean"};
  std::erase(specs, "");
  return {
      "held-memory",
      cat("Held memory: the allocator holds ", format_bytes(cause.bytes),
          " that the program has freed, of the ", format_bytes(cause.moment.resident()), " resident. Only ",
          format_bytes(std::max(cause.moment.live_bytes, cause.moment.parts[MemorySample::kLive])),
          " is live."),
      cat("Try --backend ", specs[0],
          ", or call malloc_trim after a burst. This shows which setting returns most:"),
      cat("allocswap compare --goal memory -b ", shell_quote(join(specs, ",")), " -- ", cause.command)};
}

WordedFinding put_in_words(const Cause& cause, const RunSummary& summary) {
  const Rise rise = cause.rise.value_or(Rise{});
  switch (cause.kind) {
    case Cause::kLeak:
      return {"leak", cat("Leak: ", heap_growth(cause, rise)),
              "Free these blocks, or bound what keeps them."};
    case Cause::kGrowing:
      return {"growing",
              cat(cause.doubt == Cause::kWentIdle ? "Still growing when its work ended: "
                  : summary.exit_code             ? "Still growing when it ended: "
                                                  : "Still growing: ",
                  heap_growth(cause, rise)),
              doubt_in_words(cause.doubt)};
    case Cause::kOutsideMalloc:
      return outside_malloc(cause, summary);
    case Cause::kHeldMemory:
      return held_memory(cause, summary);
    default:
      return {"file-pages",
              cat("Files: ", format_bytes(cause.bytes), " of the ", format_bytes(cause.moment.resident()),
                  " resident is pages of mapped files, above all of ", cause.file, "."),
              "The kernel shares those with other programs, and takes them back when it needs room."};
  }
}

}  // namespace

std::vector<WordedFinding> worded_verdict(const ReportRequest& request) {
  const Diagnosis& diagnosis = request.diagnosis();
  const size_t runs = request.profile.runs;
  std::vector<WordedFinding> worded;
  for (const Cause& cause : diagnosis.causes) {
    worded.push_back(put_in_words(cause, request.profile.summary));
    worded.back().cause = &cause;
    if (cause.spot && !cause.spot->callers.empty())
      worded.back().advice.insert(0, cat("It is called from ", join(cause.spot->callers, " < "), ". "));
    if (runs > 1)
      worded.back().evidence += cat(" Seen in ", cause.runs, " of ", runs, " runs",
                                    cause.runs > 1 ? "; this is the largest." : ".");
  }
  if (!worded.empty()) return worded;
  if (request.profile.is_filtered && request.profile.sites.empty() && request.profile.mappings.empty())
    return {{"unknown", "No site is left by --focus and --ignore.", "Check the patterns."}};
  if (!diagnosis.shows_trend)
    return {{"unknown", "The run was too short to show a trend in its memory.", ""}};
  if (request.profile.is_filtered) return {{"steady", "None of the chosen sites kept growing.", ""}};
  const std::string lowest = format_bytes(diagnosis.lowest), highest = format_bytes(diagnosis.highest);
  return {{"steady",
           cat("Memory is steady: nothing kept growing to the end. In the second half, ",
               lowest == highest ? lowest : cat(lowest, " to ", highest), " was resident."),
           ""}};
}

std::string parts_sentence(const ReportRequest& request) {
  const std::optional<MemoryParts>& end = request.diagnosis().end;
  if (!end) return "";
  const auto part = [](const char* name, const std::optional<double>& bytes) {
    return cat(name, " ", bytes ? format_bytes(*bytes) : "unknown");
  };
  return cat("RSS ", format_bytes(end->resident), ": ",
             join({part("live", end->live), part("allocator", end->allocator),
                   part("outside malloc", end->outside_malloc), part("files", end->files)},
                  ", "));
}

}  // namespace allocswap
