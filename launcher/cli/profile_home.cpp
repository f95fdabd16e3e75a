#include "launcher/cli/profile_home.h"

#include "launcher/system/environment.h"
#include "profiler/export/report.h"
#include "profiler/format/profile_file.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

// A service may be unable to write where it starts. systemd names the folders that outlast it.
Strings writable_folders(Strings folders) {
  for (const char* name : {"STATE_DIRECTORY", "LOGS_DIRECTORY", "CACHE_DIRECTORY"}) {
    for (std::string& folder : split(inherited_variable(name), ":")) folders.push_back(std::move(folder));
  }
  folders.insert(folders.end(), {std::string(inherited_variable("TMPDIR")), "/tmp", "/var/tmp",
                                 std::string(inherited_variable("HOME")), "/dev/shm"});
  std::erase_if(folders, [](const std::string& folder) { return access(folder.c_str(), W_OK | X_OK) != 0; });
  return folders;
}

// The newest is number 1, and its name is returned. The old name stays taken meanwhile, where the file system
// has links.
std::string put_aside(const std::string& path) {
  constexpr int kMostAside = 5;
  const auto aside = [&](int number) { return name_with_tag(path, cat("killed-", number)); };
  int vacant = 1;
  while (vacant < kMostAside && is_regular_file(aside(vacant))) ++vacant;
  for (; vacant > 1; --vacant) std::rename(aside(vacant - 1).c_str(), aside(vacant).c_str());
  if (link(path.c_str(), aside(1).c_str()) != 0) std::rename(path.c_str(), aside(1).c_str());
  return aside(1);
}

}  // namespace

ProfileHome::ProfileHome(const std::string& path, const Strings& inputs, std::string_view program)
    : name_start_(cat("allocswap.", program.substr(0, 100), ".")) {
  if (!path.empty()) {
    open(path, inputs);
    return;
  }
  const Strings folders = writable_folders({"."});
  if (folders.empty()) fail("there is no folder where the profile could be saved; name a file with -o");
  default_folder_ = folders[0];
}

void ProfileHome::open(const std::string& path, const Strings& inputs) {
  output_.emplace(OutputFile(path, inputs), [this](const std::string& earlier) {
    if (is_of_killed_run(earlier)) put_aside_ = put_aside(earlier);
  });
}

void ProfileHome::note_pid(pid_t pid) {
  try {
    if (!output_)
      open(cat(default_folder_ == "." ? "" : default_folder_ + "/", name_start_, pid, ".profile"), {});
  } catch (const Error& error) {
    problem_ = error.what();
  }
}

void ProfileHome::save(std::string_view bytes, Stage stage) {
  const std::lock_guard lock(saving_);
  if (stage < stage_) return;
  stage_ = stage;
  // Unless the user asked for it, nothing appears in the working folder while the program may be reading
  // that.
  if (stage == kCheckpoint && default_folder_ == ".") return save_spare(bytes);
  try {
    if (output_ && (stage == kFinal || !output_->wanted().is_stream())) {
      output_->write(bytes);
      problem_.clear();
      if (!spare_.empty()) unlink(std::exchange(spare_, "").c_str());
      return;
    }
  } catch (const Error& error) {
    problem_ = error.what();
  }
  save_spare(bytes);
}

void ProfileHome::save_spare(std::string_view bytes) {
  for (const std::string& folder : writable_folders({})) {
    const bool is_new = spare_.empty();
    std::string path = is_new ? cat(folder, "/", name_start_, "XXXXXX.profile") : spare_;
    if (is_new && !Descriptor(mkstemps(path.data(), std::strlen(".profile")))) continue;
    try {
      OutputFile(path).write(bytes);
      spare_ = path;
      return;
    } catch (const Error&) {
      if (is_new) unlink(path.c_str());
    }
  }
}

void ProfileHome::finish() const {
  if (!put_aside_.empty())
    warn(cat("the profile of an earlier run, which was killed, is now '", put_aside_, "'"));
  if (!output_ || !problem_.empty())
    fail(problem_, spare_.empty() ? "" : cat("; the profile is in ", shell_quote(spare_), " instead"));
  if (!output_->wanted().is_stdout()) print_to_stderr(saved_line(output_->path()));
}

}  // namespace allocswap
