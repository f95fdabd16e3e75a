#include "launcher/run/backend_check.h"

#include "launcher/launch/launch.h"
#include "launcher/run/timed_run.h"
#include "launcher/system/huge_page_mode.h"
#include "launcher/system/own_files.h"
#include "processor/processor.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

struct Experiment {
  ProbeResult::Subject subject;
  const char* name;
  const char* modifiers;
};

constexpr std::array kExperiments{
    Experiment{ProbeResult::kMalloc, "malloc", ""},     Experiment{ProbeResult::kHugePages, "thp", "thp"},
    Experiment{ProbeResult::kKeep, "keep", "keep"},     Experiment{ProbeResult::kLean, "lean", "lean"},
    Experiment{ProbeResult::kTrim, "trim", "trim=0.1"},
};

bool is_offered(ProbeResult::Subject subject, const Library& library) {
  switch (subject) {
    case ProbeResult::kHugePages:
      // The probe fills sixteen of them.
      return offers_huge_pages(kernel_huge_page_mode()) && processor::huge_page_size() <= 32 * kMiB;
    case ProbeResult::kKeep:
    case ProbeResult::kLean:
      return library.description->has_keep_and_lean;
    case ProbeResult::kTrim:
      return library.description != &unknown_backend() ||
             ElfFile::open(library.real_path)->defines("malloc_trim");
    default:
      return true;
  }
}

}  // namespace

BackendCheck check_backend(const std::string& backend) {
  // The rest may be the allocator's own tables, and the ends of a heap.
  constexpr double kShareThatWorks = 0.7;
  constexpr double kLongestExperiment = 30;
  const Library library = open_library(backend);
  std::vector<ProbeResult> trials;
  for (const auto& [subject, name, modifiers] : kExperiments) {
    ProbeResult& trial = trials.emplace_back(ProbeResult{subject});
    if (!is_offered(subject, library)) continue;
    const Target probe = inspect_target({own_file("allocswap-probe"), name});
    const Launch launch = prepare_launch(Spec::of(backend, split(modifiers, "+")), probe);
    const RunResult run =
        run_to_end({.command = launch.command(probe), .log_stdout = true, .timeout = kLongestExperiment});
    const auto share = to_number(last_lines(run.log, 1));
    const bool is_the_rest =
        subject >= ProbeResult::kLean || (subject == ProbeResult::kMalloc && !library.description->is_libc());
    trial.share = is_the_rest ? 1 - share.value_or(1) : share.value_or(0);
    trial.wait_status = run.wait_status;
    trial.outcome = run.wait_status != 0 || !share ? ProbeResult::kFailed
                    : trial.share >= (subject == ProbeResult::kMalloc ? 1 : kShareThatWorks)
                        ? ProbeResult::kWorks
                        : ProbeResult::kNoEffect;
  }
  return {library, trials};
}

}  // namespace allocswap
