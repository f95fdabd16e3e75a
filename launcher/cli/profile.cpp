#include "launcher/cli/commands.h"
#include "launcher/cli/recorded_run.h"
#include "launcher/system/signal_relay.h"
#include "profiler/analysis/profile_file.h"
#include "profiler/analysis/raw_profile.h"
#include "profiler/analysis/selection.h"
#include "profiler/export/report.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/output_file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Where a profile goes. One that cannot go where it was meant to, or not at once, gets a spare file.
class ProfileHome {
 public:
  explicit ProfileHome(std::function<OutputFile()> open_wanted) : open_wanted_(std::move(open_wanted)) {}

  // A pipe may stall, and takes the profile only once, so it gets only the final one.
  void save(std::string_view bytes, bool is_final) {
    try {
      if (!wanted_ && !problem_) wanted_ = open_wanted_();
      if (!problem_ && (is_final || !wanted_->is_stream())) {
        wanted_->write(bytes);
        if (!spare_.empty()) unlink(std::exchange(spare_, "").c_str());
        return;
      }
    } catch (const Error& error) {
      problem_ = error.what();
    }
    save_spare(bytes);
  }

  void finish() const {
    if (problem_)
      fail(*problem_, spare_.empty() ? "" : cat("; the profile is in ", shell_quote(spare_), " instead"));
    if (!wanted_->is_stdout()) print_to_stderr(saved_line(wanted_->path()));
  }

 private:
  void save_spare(std::string_view bytes) {
    for (const std::string_view folder :
         {inherited_variable("TMPDIR"), {"/tmp"}, {"/var/tmp"}, inherited_variable("HOME")}) {
      const bool is_new = spare_.empty();
      std::string path = is_new ? cat(folder, "/allocswap.XXXXXX.profile") : spare_;
      if (folder.empty() || (is_new && !Descriptor(mkstemps(path.data(), std::strlen(".profile"))))) continue;
      try {
        OutputFile(path, {}, OutputFile::kPrivate).write(bytes);
        spare_ = path;
        return;
      } catch (const Error&) {
        if (is_new) unlink(path.c_str());
      }
    }
  }

  std::function<OutputFile()> open_wanted_;
  std::optional<OutputFile> wanted_;
  std::optional<std::string> problem_;
  std::string spare_;
};

}  // namespace

int profile_command(const Strings& arguments) {
  bool exact = false;
  int64_t interval = 0;
  std::string path;
  Strings debug_folders;
  const SwapRequest request = parse_swap_request(
      {"allocswap profile",
       "[OPTION]... [--] COMMAND...",
       "Run COMMAND, print where it allocates on stderr, and save a profile for 'allocswap report'.",
       Usage::kCommand,
       {
           switch_option("exact", 0, "record every call, not a sample (slower)", exact),
           {"sample-interval", 0, "SIZE", "sample once in so many bytes (default: it adapts)",
            [&](const std::string& value) {
              interval = parse_bytes(value, "--sample-interval");
              if (interval < 1 || interval > 64 * kGiB)
                fail("--sample-interval must be from 1 B to 64 GiB, such as 512K");
            }},
           text_option("output", 'o', "FILE", "where to save (default: allocswap.NAME.PID.profile)", path),
           debug_folder_option(debug_folders),
       }},
      arguments);
  if (exact && interval != 0) fail("--exact records every call, so leave out either it or --sample-interval");
  const Target target = inspect_target(request.command);
  const auto default_path = [&](pid_t pid) {
    return cat("allocswap.", base_name(target.path).substr(0, 100), ".", pid, ".profile");
  };
  // Checked now, so that a long run does not end with nowhere to save.
  OutputFile output(path.empty() ? default_path(0) : path, target.files(), OutputFile::kPrivate);

  Symbolizer symbolizer(debug_folders);
  RecordedRun recorded = record_run(request, target,
                                    {exact ? recording::Mode::kExact : recording::Mode::kSample,
                                     static_cast<uint64_t>(interval), &symbolizer});
  return report_and_end(recorded.run.wait_status, [&] {
    ProfileHome home([&] {
      return path.empty() ? OutputFile(default_path(recorded.run.pid), {}, OutputFile::kPrivate)
                          : std::move(output);
    });
    // Nothing that can stall, such as a server of debug files or stderr, comes before the first save.
    symbolizer.hold_files(recorded.snapshot);
    Profile profile = make_raw_profile(std::move(recorded.snapshot), std::move(recorded.summary));
    const std::string sites = encode_sites(profile);
    home.save(encode_profile(profile, sites), false);
    heed_signals();
    symbolizer.add_names(profile);
    home.save(encode_profile(profile, sites), true);
    set_aside_runtime(profile);
    print_to_stderr(cat("\n", text_report({.profile = profile, .style = Style::of(STDERR_FILENO)})));
    home.finish();
  });
}

}  // namespace allocswap
