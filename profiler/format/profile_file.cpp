#include "profiler/format/profile_file.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <istream>

#include <absl/strings/str_cat.h>

#include "profiler/format/gzip.h"
#include "profiler/format/migration.h"
#include "profiler/format/summary_json.h"
#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr int kFormatVersion = 3;
constexpr const char* kFormatName = "allocswap-profile";
constexpr size_t kLargestProfile = kGiB;

// In their order in the file.
template <typename Figures>
auto numbers_of(Figures& figures) {
  return std::array{&figures.samples,         &figures.allocations.value,  &figures.allocations.variance,
                    &figures.bytes.value,     &figures.bytes.variance,     &figures.peak.value,
                    &figures.peak.variance,   &figures.leaked.value,       &figures.leaked.variance,
                    &figures.temporary.value, &figures.temporary.variance, &figures.leaked_blocks,
                    &figures.foreign_frees,   &figures.small_growths,      &figures.timed_blocks,
                    &figures.log_lifetime};
}

// Those that version 3 added. Zeros at the end are left out.
template <typename Figures>
auto later_numbers_of(Figures& figures) {
  return std::array{&figures.census.examined, &figures.most_live,          &figures.lost.value,
                    &figures.lost.variance,   &figures.census.lost_lately, &figures.census.pinned,
                    &figures.census.copied};
}

void require(bool condition) {
  if (!condition) throw std::out_of_range("a number is out of range");
}

double read_amount(const Json& json) {
  const auto value = json.get<double>();
  require(value >= 0 && value <= 1e300);
  return value;
}

// Small enough for a float.
double read_bytes(const Json& json) {
  require(read_amount(json) < 1e30);
  return json;
}

// Takes each item of the long lists as soon as it is parsed, so that the text is never held whole, as text or
// as a tree. All else is small in a true profile, and is refused if it is not.
class ProfileReader {
 public:
  ProfileReader(std::string_view bytes, std::string_view path)
      : path_(path), text_(bytes, [this](std::string_view block) { check_block(block); }) {}

  Profile read() {
    std::istream stream(&text_);
    const Json json = Json::parse(
        stream, [this](int depth, Event event, Json& value) { return take(depth, event, value); });
    require(!is_damaged() && json.at("format_version").get<int64_t>() >= 1);
    for (const char* list : {"processes", "modules", "locations", "sites"})
      require(json.at(list) == Json::array());
    std::vector<ProcessSummary> processes = std::move(profile_.summary.processes);
    profile_.summary = summary_from_json(json);
    profile_.summary.processes = std::move(processes);
    profile_.exact = json.at("exact");
    for (const Json& point : json.at("timeline"))
      profile_.timeline.push_back(
          {read_amount(point.at(0)), read_amount(point.at(1)), read_amount(point.at(2))});
    for (const Location& location : profile_.locations) require(location.module < profile_.modules.size());
    read_memory(json);
    for (const auto* sites : {&profile_.sites, &profile_.mappings}) {
      for (const Profile::Site& site : *sites) {
        require(site.process < profile_.summary.processes.size() && site.holder < profile_.holders.size() &&
                *std::max_element(site.stack.begin(), site.stack.end()) < profile_.locations.size());
      }
    }
    migrate(profile_, json.at("format_version"));
    return std::move(profile_);
  }

  [[nodiscard]] bool is_damaged() const { return text_.is_damaged(); }

 private:
  using Event = Json::parse_event_t;
  struct Held {
    size_t values = 0, keys = 0;
  };

  void limit(bool is_within, std::string_view what) const {
    if (!is_within)
      fail("'", path_, "' has ", what, ", which is beyond the limits of a profile; make a new one");
  }

  // Version 1 has none of this, and version 2 has no census.
  void read_memory(const Json& json) {
    profile_.summary.was_stopped = json.value("stopped", false);
    profile_.largest_file = {json.value("largest_file", ""), json.value("largest_file_traits", 0U)};
    profile_.checks_leaks = json.value("checks_leaks", false);
    profile_.memory_limit = read_bytes(json.value("memory_limit", Json(0)));
    profile_.holders = json.value("holders", profile_.holders);
    for (const Json& numbers : json.value("moments", Json::array())) {
      MemorySample moment;
      visit_numbers(moment,
                    [&, index = 0](double& number) mutable { number = read_bytes(numbers.at(index++)); });
      require(profile_.moments.size() < kMostMoments &&
              (profile_.moments.empty() || moment.seconds > profile_.moments.back().seconds));
      profile_.moments.push_back(moment);
    }
  }

  void check_block(std::string_view block) {
    if (bytes_ == 0 && !contains(block.substr(0, 100), kFormatName))
      fail("'", path_, "' is not an allocswap profile; give a file that 'allocswap profile' saved");
    bytes_ += block.size();
    limit(bytes_ <= kLargestProfile, "over 1 GiB of text");
    limit(bytes_ - bytes_at_item_ <= 32 * kMiB, "an item of over 32 MiB");
  }

  bool take(int depth, Event event, Json& value) {
    if (depth == 1 && event == Event::key) field_ = value;
    if (depth == 1 && field_ == "format_version" && value.is_number() && value > kFormatVersion) {
      fail("'", path_, "' has format version ", value.dump(), ", and this allocswap reads up to ",
           kFormatVersion, "; upgrade allocswap");
    }
    if (depth == 1)
      is_list_ = field_ == "sites" || field_ == "mappings" || field_ == "locations" || field_ == "modules" ||
                 field_ == "processes";
    Held& held = is_list_ && depth > 1 ? in_item_ : elsewhere_;
    limit(depth < 16, "values nested 16 deep");
    limit(++held.values <= 100'000, "an item of over 100,000 values");
    limit(event != Event::key || ++held.keys <= 2000, "an item of over 2,000 fields");
    if (!is_list_ || depth != 2 || (event != Event::array_end && event != Event::object_end)) return true;
    take_item(value);
    in_item_ = {};
    bytes_at_item_ = bytes_;
    return false;
  }

  void take_item(const Json& item) {
    if (field_ == "sites" || field_ == "mappings") {
      take_site(item, field_ == "sites" ? profile_.sites : profile_.mappings);
      limit(profile_.sites.size() + profile_.mappings.size() <= 4'000'000, "over 4 million sites");
    } else if (field_ == "locations") {
      Location& location =
          profile_.locations.emplace_back(Location{item.at(0), item.at(1), item.at(2), item.at(3), {}});
      for (const Json& line : item.at(4)) location.lines.push_back({line.at(0), line.at(1), line.at(2)});
      require(!location.lines.empty());
      limit((lines_ += location.lines.size()) <= 8'000'000, "over 8 million lines of source");
    } else if (field_ == "modules") {
      profile_.modules.push_back({item.at("path"), item.at("build_id")});
      limit(profile_.modules.size() <= 200'000, "over 200,000 modules");
    } else {
      profile_.summary.processes.push_back(process_from_json(item));
      limit(profile_.summary.processes.size() <= 300'000, "over 300,000 processes");
    }
  }

  static void read_runs(const Json& list, size_t first, size_t end, std::vector<float>& history) {
    for (size_t at = first; at < end; at += 2) {
      const auto moments = list.at(at).get<size_t>();
      require(moments <= kMostMoments - history.size());
      history.insert(history.end(), moments, static_cast<float>(read_bytes(list.at(at + 1))));
    }
  }

  // In version 1 a site has its whole stack, and no ages.
  static void take_site(const Json& item, std::vector<Profile::Site>& sites) {
    Profile::Site site{item.at(0), item.at(1), {}};
    size_t index = 0;
    const Json& numbers = item.at(2);
    for (double* number : numbers_of(site.figures)) *number = read_amount(numbers.at(index++));
    if (item.size() > 3) {
      site.figures.timed_live_blocks = read_amount(numbers.at(index));
      site.figures.live_seconds = read_amount(numbers.at(index + 1));
      const auto shared = item.at(3).get<size_t>();
      require(shared == 0 || (!sites.empty() && shared <= sites.back().stack.size()));
      site.stack.reserve(site.stack.size() + shared);
      if (shared > 0)
        site.stack.insert(site.stack.end(), sites.back().stack.end() - shared, sites.back().stack.end());
    }
    const bool has_census = item.size() > 4 && item.back().is_object();
    read_runs(item, 4, item.size() - (has_census ? 1 : 0), site.figures.history);
    if (has_census) {
      const Json &more = item.back(), later = more.value("n", Json::array()),
                 runs = more.value("a", Json::array());
      for (size_t at = 0; at < later.size(); ++at)
        *later_numbers_of(site.figures).at(at) = read_bytes(later.at(at));
      read_runs(runs, 0, runs.size(), site.figures.allocated);
      site.holder = more.value("h", 0U);
      site.figures.mapping_traits = more.value("t", 0U);
    }
    require(!site.stack.empty() && site.stack.size() <= recording::kMaxFrames);
    sites.push_back(std::move(site));
  }

  std::string_view path_;
  Unpacker text_;
  Profile profile_;
  std::string field_;
  bool is_list_ = false;
  Held in_item_, elsewhere_;
  size_t bytes_ = 0, bytes_at_item_ = 0, lines_ = 0;
};

// Packs the text in pieces as it grows.
class PackedText {
 public:
  template <typename... Parts>
  void add(const Parts&... parts) {
    absl::StrAppend(&text_, parts...);
    if (text_.size() > kMiB) packed_ += gzip(std::exchange(text_, {}));
  }
  // Fractions of an estimate carry no information, and whole numbers are much shorter.
  void add_amount(double value) { value < 1e18 ? add(std::llround(value), ",") : add(value, ","); }
  // Nearly all names need no escape, and the library's way is slow for so many.
  void add_quoted(const std::string& name) {
    const auto is_plain = [](char letter) {
      return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    std::all_of(name.begin(), name.end(), is_plain) ? add("\"", name, "\",") : add(to_text(name, -1), ",");
  }
  std::string finish() { return std::move(packed_ += gzip(text_)); }

 private:
  std::string text_, packed_;
};

void add_runs(PackedText& text, const std::vector<float>& history, const char* before_first) {
  for (auto run = history.begin(), next = run; run != history.end(); run = next) {
    next = std::find_if(run, history.end(), [&](float bytes) { return bytes != *run; });
    text.add(run == history.begin() ? before_first : ",", next - run, ",", std::llround(*run));
  }
}

void add_later_figures(PackedText& text, const Profile::Site& site) {
  text.add(",{\"a\":[");
  add_runs(text, site.figures.allocated, "");
  text.add("]");
  const auto numbers = later_numbers_of(site.figures);
  const size_t count = numbers.rend() - std::find_if(numbers.rbegin(), numbers.rend(),
                                                     [](const double* number) { return *number > 0; });
  for (size_t index = 0; index < count; ++index)
    text.add(index == 0 ? ",\"n\":[" : ",", std::llround(std::min(*numbers[index], 1e18)),
             index + 1 == count ? "]" : "");
  if (site.holder != 0) text.add(",\"h\":", site.holder);
  if (site.figures.mapping_traits != 0) text.add(",\"t\":", site.figures.mapping_traits);
  text.add("}");
}

void add_sites(PackedText& text, const std::vector<Profile::Site>& sites) {
  // A sum that is divided by a count when it is read must follow that count's rounding.
  const auto scaled = [](double sum, double count) {
    return count > 0 ? sum * std::round(count) / count : 0;
  };
  std::span<const uint32_t> earlier;
  for (const Profile::Site& site : sites) {
    const auto own_end =
        std::mismatch(site.stack.rbegin(), site.stack.rend(), earlier.rbegin(), earlier.rend()).first.base();
    text.add(earlier.empty() ? "[" : ",[", site.process, ",[");
    for (auto location = site.stack.begin(); location != own_end; ++location)
      text.add(location != site.stack.begin() ? "," : "", *location);
    text.add("],[");
    const SiteFigures& figures = site.figures;
    for (const double* number : numbers_of(figures)) {
      if (number != &figures.log_lifetime) text.add_amount(*number);
    }
    text.add(scaled(figures.log_lifetime, figures.timed_blocks), ",");
    text.add_amount(figures.timed_live_blocks);
    text.add(scaled(figures.live_seconds, figures.timed_live_blocks), "],", site.stack.end() - own_end);
    add_runs(text, figures.history, ",");
    add_later_figures(text, site);
    text.add("]");
    earlier = site.stack;
  }
}

}  // namespace

std::string encode_sites(const Profile& profile) {
  PackedText text;
  text.add("\"mappings\":[");
  add_sites(text, profile.mappings);
  text.add("],\"sites\":[");
  add_sites(text, profile.sites);
  text.add("]}\n");
  return text.finish();
}

std::string encode_profile(const Profile& profile, std::string_view sites) {
  Json json{{"format", kFormatName}};
  json.update(summary_to_json(profile.summary));
  json["format_version"] = kFormatVersion;
  json["exact"] = profile.exact;
  Json& modules = json["modules"] = Json::array();
  for (const ModuleFile& module : profile.modules)
    modules.push_back({{"path", module.path}, {"build_id", module.build_id}});
  Json& timeline = json["timeline"] = Json::array();
  for (const TimelinePoint& point : profile.timeline)
    timeline.push_back({std::round(point.seconds * 1e3) / 1e3, std::round(point.live_bytes),
                        std::round(point.resident_bytes)});
  json["stopped"] = profile.summary.was_stopped;
  json["largest_file"] = profile.largest_file.path;
  json["largest_file_traits"] = profile.largest_file.traits;
  json["checks_leaks"] = profile.checks_leaks;
  json["memory_limit"] = std::round(profile.memory_limit);
  json["holders"] = profile.holders;
  Json& moments = json["moments"] = Json::array();
  for (const MemorySample& moment : profile.moments) {
    Json& numbers = moments.emplace_back();
    visit_numbers(moment, [&](double number) {
      numbers.push_back(number < 1e6 ? std::max(number, 0.0) : std::round(number));
    });
  }
  const std::string head = to_text(json, -1);
  PackedText text;
  text.add(head.substr(0, head.rfind('}')), ",\"locations\":[");
  for (const Location& location : profile.locations) {
    text.add(&location == profile.locations.data() ? "[" : ",[", location.module, ",", location.offset, ",",
             location.function_size, location.named ? ",true,[" : ",false,[");
    for (const SourceLine& line : location.lines) {
      text.add(&line == location.lines.data() ? "[" : ",[");
      text.add_quoted(line.function);
      text.add_quoted(line.file);
      text.add(line.line, "]");
    }
    text.add("]]");
  }
  text.add("],");
  return text.finish().append(sites);
}

Profile decode_profile(std::string_view bytes, std::string_view path) {
  if (bytes.empty()) fail("'", path, "' is empty; make a profile with 'allocswap profile'");
  ProfileReader reader(bytes, path);
  try {
    return reader.read();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail("'", path,
         reader.is_damaged() ? "' is cut short or damaged"
                             : cat("' is damaged (", shorten(error.what(), 100), ")"),
         "; copy it again, or make a new profile");
  }
}

bool is_of_killed_run(const std::string& path) {
  const std::string packed = read_file(path, 4 * kKiB).value_or("");
  Unpacker text(packed, [](std::string_view) {});
  std::string start(120, '\0');
  text.sgetn(start.data(), std::ssize(start));
  return contains(start, kFormatName) &&
         (contains(start, "\"partial\":true") || contains(start, cat("\"exit_code\":", 128 + SIGKILL)));
}

Profile load_profile(const std::string& path) {
  const auto bytes = path == "-" ? read_all(STDIN_FILENO, kLargestProfile) : read_file(path, kLargestProfile);
  if (!bytes) fail_with_errno("cannot read the profile '", path, "'");
  return decode_profile(*bytes, path);
}

}  // namespace allocswap
