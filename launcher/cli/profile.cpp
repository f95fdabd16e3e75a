#include <algorithm>

#include "launcher/cli/attached_run.h"
#include "launcher/cli/checkpoints.h"
#include "launcher/cli/commands.h"
#include "launcher/system/signal_relay.h"
#include "profiler/analysis/raw_profile.h"
#include "profiler/analysis/selection.h"
#include "profiler/export/report.h"
#include "profiler/format/profile_file.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

struct ProfileRequest {
  SwapRequest swap;
  RecordingPlan plan;
  std::string path;
  pid_t pid = 0;
  double duration = INFINITY;
};

void check_attaching(const ProfileRequest& request) {
  const SwapRequest& swap = request.swap;
  if (!swap.command.empty())
    fail("--pid watches a process that runs already, so leave out either it or '", swap.command[0], "'");
  if (swap.spec.text() != Spec().text())
    fail("a running process keeps its allocator, so leave out --backend and --thp");
  if (swap.strict || swap.wait_for_descendants || swap.launch.no_children || !swap.launch.only.empty())
    fail(
        "--strict, --wait, --only and --no-children are for a command that we start; leave them out with "
        "--pid");
}

ProfileRequest parse_profile_request(const Strings& arguments) {
  ProfileRequest request;
  bool exact = false;
  std::string pid;
  const Usage usage{
      "allocswap profile",
      "[OPTION]... [--] COMMAND...",
      "Run COMMAND, print where it allocates on stderr, and save a profile for 'allocswap report'. With "
      "--pid in place of COMMAND, do the same for a process that is running already.",
      Usage::kCommandOrNone,
      {
          text_option("pid", 'p', "PID", "attach to this process and its descendants", pid),
          {"duration", 0, "TIME", "with --pid, detach after this long (default: at Ctrl-C)",
           [&](const std::string& value) {
             request.duration = parse_duration(value, "--duration");
             if (request.duration <= 0) fail("--duration must be above 0, such as 30s");
           }},
          switch_option("exact", 0, "record every call, not a sample (slower)", exact),
          switch_option("leaks", 0, "record every call, and find every block lost at the exit",
                        request.plan.checks_leaks),
          {"sample-interval", 0, "SIZE", "sample once in so many bytes (default: it adapts)",
           [&](const std::string& value) {
             const int64_t interval = parse_bytes(value, "--sample-interval");
             if (interval < 1 || interval > 64 * kGiB)
               fail("--sample-interval must be from 1 B to 64 GiB, such as 512K");
             request.plan.sample_interval = interval;
           }},
          switch_option("interpreter-frames", 0, "keep the native frames of Python and Ruby themselves",
                        request.plan.keeps_interpreter_frames),
          text_option("output", 'o', "FILE", "where to save (default: allocswap.NAME.PID.profile)",
                      request.path),
          debug_folder_option(request.plan.debug_folders),
      }};
  request.swap = parse_swap_request(usage, arguments);
  if (!pid.empty()) request.pid = parse_pid(pid);
  if (request.pid == 0 && request.swap.command.empty()) fail_without_command(usage);
  if (request.pid == 0 && std::isfinite(request.duration))
    fail("--duration is for --pid; to end a command after a time, put 'timeout TIME' in front of it");
  if (request.pid != 0) check_attaching(request);
  if (request.pid != 0 && request.plan.checks_leaks)
    fail("--leaks must see a program from its start to its exit; with --pid, give --exact instead");
  exact = exact || request.plan.checks_leaks;
  if (exact && request.plan.sample_interval != 0)
    fail(request.plan.checks_leaks ? "--leaks" : "--exact",
         " records every call, so leave out either it or --sample-interval");
  request.plan.mode = exact ? recording::Mode::kExact : recording::Mode::kSample;
  request.plan.listen = ListenAddress::parse(request.swap.listen);
  return request;
}

}  // namespace

int profile_command(const Strings& arguments) {
  ProfileRequest request = parse_profile_request(arguments);
  Target target;
  if (request.pid == 0) {
    target = inspect_target(request.swap.command);
  } else {
    target.path = join(status_field(request.pid, "Name"), "_");
    std::replace(target.path.begin(), target.path.end(), '/', '_');
  }
  // Checked now, so that a long run does not end with nowhere to save.
  ProfileHome home(request.path,
                   request.pid == 0 ? target.files() : Strings{cat("/proc/", request.pid, "/exe")},
                   base_name(target.path));
  Symbolizer symbolizer(request.plan.debug_folders);
  Checkpoints checkpoints(symbolizer, home);
  request.plan.on_start = std::bind_front(&ProfileHome::note_pid, &home);
  request.plan.on_look = std::bind_front(&Checkpoints::look, &checkpoints);
  RecordedRun recorded = request.pid == 0 ? record_run(request.swap, target, request.plan)
                                          : record_attached(request.pid, request.plan, request.duration);
  Profile profile;
  const int status = report_and_end(recorded, [&] {
    // Nothing that can stall, such as a server of debug files or stderr, comes before the first save.
    if (checkpoints.has_left_symbolizer()) symbolizer.hold_files(recorded.snapshot);
    profile =
        make_raw_profile(std::move(recorded.snapshot), std::move(recorded.summary), symbolizer.perf_maps());
    // The program has left the processors free, so naming goes on beside saving, and then the report.
    Profile code;
    code.modules = profile.modules;
    code.locations = profile.locations;
    auto names = std::async([&] {
      checkpoints.await_last();
      symbolizer.be_frugal(false);
      symbolizer.add_names(code);
      return std::move(code.locations);
    });
    const std::string sites = encode_sites(profile);
    home.save(encode_profile(profile, sites), ProfileHome::kUnnamed);
    heed_signals();
    profile.locations = names.get();
    std::vector<Profile::Site> own_sites = std::exchange(profile.sites, {});
    auto saved = std::async([&, without_sites = profile] {
      home.save(encode_profile(without_sites, sites), ProfileHome::kFinal);
    });
    profile.sites = std::move(own_sites);
    set_aside_runtime(profile);
    const std::string report = text_report({.profile = profile, .style = Style::of(STDERR_FILENO)});
    saved.get();
    print_to_stderr(cat("\n", report));
    home.finish();
  });
  // Freeing a large profile piece by piece would only keep the caller waiting.
  std::quick_exit(status);
}

}  // namespace allocswap
