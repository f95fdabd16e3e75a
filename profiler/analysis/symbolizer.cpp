#include "profiler/analysis/symbolizer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "profiler/analysis/module_symbols.h"
#include "profiler/analysis/raw_profile.h"

namespace allocswap {
namespace {

constexpr size_t kMostHeld = 400;  // Well within the usual limit on descriptors.

// With no build id, the evidence is that the file has not changed since it was seen to run.
bool is_no_newer(const timespec& changed, const ModuleFile& file) {
  constexpr int64_t kClockTick = 20'000'000;
  return changed.tv_sec * 1'000'000'000 + changed.tv_nsec - kClockTick <= file.seen_at;
}

// By name, a file may be another one now; held open, it can still be written over. `stamp` is the time that
// would show it.
bool is_what_ran(const Descriptor& code, const ModuleFile& file, timespec stat::*stamp) {
  struct stat status {};
  return fstat(code.get(), &status) == 0 && build_id_of(cat("/proc/self/fd/", code.get())) == file.build_id &&
         (!file.build_id.empty() || is_no_newer(status.*stamp, file));
}

Descriptor open_code(const ModuleFile& file) {
  const std::string process = cat("/proc/", file.pid);
  Strings places{file.path};
  if (file.pid != 0) places.push_back(cat(process, "/root", file.path));
  // A library that was loaded by a relative path is elsewhere if the program has changed its folder since.
  if (file.pid != 0 && !file.build_id.empty() && build_id_of(file.path) != file.build_id) {
    places.insert(places.end(), {cat(process, "/exe"), std::string(base_name(file.path))});
    for (const std::string& line : split(read_file(cat(process, "/maps")).value_or(""), "\n")) {
      if (line.ends_with(cat("/", base_name(file.path)))) places.push_back(line.substr(line.find('/')));
    }
  }
  for (const std::string& place : places) {
    Descriptor code = is_regular_file(place) ? open_file(place, O_RDONLY | O_NONBLOCK) : Descriptor();
    if (is_what_ran(code, file, &stat::st_ctim)) return code;
  }
  return {};
}

bool is_better(const Location& found, const Location& known) {
  if (found.named != known.named) return found.named;
  return found.named ? !found.lines[0].file.empty() : found.function_size > 0;
}

}  // namespace

Symbolizer::Symbolizer(Strings debug_folders) : debug_files_(std::move(debug_folders)) {}

Symbolizer::~Symbolizer() = default;

Symbolizer::Module& Symbolizer::hold(const ModuleFile& file) {
  Module& module = modules_[cat(file.build_id, file.path)];
  if (!module.code && !module.symbols) module.code = open_code(file);
  return module;
}

void Symbolizer::hold_files(const Snapshot& snapshot) {
  perf_maps_.note_writers(snapshot);
  std::set<uint64_t> earlier = std::exchange(sightings_, {});
  for (const ModuleFile& file : snapshot.modules) {
    sightings_.insert(sightings_.end(), file.sighting);
    if (modules_.size() >= kMostHeld || earlier.contains(file.sighting)) continue;
    const size_t known = modules_.size();
    Module& module = hold(file);
    if (modules_.size() > known && !recording::is_own_library(file.path)) new_files_.push_back(file);
    struct stat held {
    }, current{};
    if (file.build_id.empty() && fstat(module.code.get(), &held) == 0 &&
        stat(file.path.c_str(), &current) == 0)
      module.is_ambiguous |= held.st_ino != current.st_ino && is_no_newer(current.st_ctim, file);
  }
}

ModuleSymbols& Symbolizer::open(const ModuleFile& file) {
  Module& module = hold(file);
  if (module.code && (module.is_ambiguous || !is_what_ran(module.code, file, &stat::st_mtim))) {
    module.code.reset();
    module.symbols.reset();
  }
  if (!module.symbols) module.symbols = std::make_unique<ModuleSymbols>(file, module.code, debug_files_);
  if (!is_frugal_) module.symbols->read_lines();
  if (!is_frugal_ || modules_.size() > kMostHeld) module.code.reset();
  return *module.symbols;
}

std::function<void()> Symbolizer::reader_of_new_files() {
  be_frugal(true);
  std::vector<ModuleSymbols*> unread;
  for (const ModuleFile& file : std::exchange(new_files_, {})) {
    if (is_what_ran(hold(file).code, file, &stat::st_mtim) && !hold(file).is_ambiguous)
      unread.push_back(&open(file));
  }
  return [unread] {
    for (ModuleSymbols* symbols : unread) symbols->read_functions();
  };
}

void Symbolizer::add_names(Profile& profile, bool seeks_lines) {
  std::vector<ModuleSymbols*> symbols(profile.modules.size());
  for (Location& location : profile.locations) {
    if (location.module == 0 || (location.named && (!seeks_lines || !location.lines[0].file.empty())))
      continue;
    if (symbols[location.module] == nullptr) {
      symbols[location.module] = &open(profile.modules[location.module]);
    }
    Location found = symbols[location.module]->locate(location.offset);
    found.module = location.module;
    found.function_size = std::max(found.function_size, found.named ? location.function_size : 0);
    if (is_better(found, location)) location = std::move(found);
  }
}

void Symbolizer::be_frugal(bool is_frugal) {
  if (std::exchange(is_frugal_, is_frugal) == is_frugal) return;
  debug_files_.pause_servers(is_frugal);
  // A server may have symbols that were missed.
  for (auto& [key, module] : modules_) {
    if (is_frugal || debug_files_.asks_servers()) module.symbols.reset();
  }
}

Profile Symbolizer::make_profile(Snapshot snapshot, RunSummary summary) {
  Profile profile = make_raw_profile(std::move(snapshot), std::move(summary), perf_maps_);
  add_names(profile);
  return profile;
}

}  // namespace allocswap
