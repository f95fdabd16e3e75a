#include "profiler/analysis/profile_file.h"

#include <algorithm>
#include <cmath>

#include "profiler/analysis/summary_json.h"
#include "support/error.h"
#include "support/file.h"
#include "support/gzip.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr int kFormatVersion = 1;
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

// Fractions of an estimate carry no information, and whole numbers are much shorter.
Json compact(double value) { return value < 1e18 ? Json(std::llround(value)) : Json(value); }

void require(bool condition) {
  if (!condition) throw std::out_of_range("a number is out of range");
}

double read_amount(const Json& json) {
  const auto value = json.get<double>();
  require(value >= 0 && value <= 1e300);
  return value;
}

Profile read_profile(const Json& json) {
  Profile profile;
  profile.summary = summary_from_json(json);
  profile.exact = json.at("exact");
  for (const Json& module : json.at("modules"))
    profile.modules.push_back({module.at("path"), module.at("build_id")});
  for (const Json& item : json.at("locations")) {
    Location location{item.at(0), item.at(1), item.at(2), item.at(3), {}};
    for (const Json& line : item.at(4)) location.lines.push_back({line.at(0), line.at(1), line.at(2)});
    require(location.module < profile.modules.size() && !location.lines.empty());
    profile.locations.push_back(std::move(location));
  }
  for (const Json& item : json.at("sites")) {
    Profile::Site site{item.at(0), item.at(1), {}};
    require(site.process < profile.summary.processes.size() && !site.stack.empty() &&
            site.stack.size() <= recording::kMaxFrames);
    require(*std::max_element(site.stack.begin(), site.stack.end()) < profile.locations.size());
    size_t index = 0;
    for (double* number : numbers_of(site.figures)) *number = read_amount(item.at(2).at(index++));
    profile.sites.push_back(std::move(site));
  }
  for (const Json& point : json.at("timeline")) {
    profile.timeline.push_back(
        {read_amount(point.at(0)), read_amount(point.at(1)), read_amount(point.at(2))});
  }
  return profile;
}

// Copying a JSON value recurses, so deep nesting would overflow the stack.
bool is_shallow(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size() && depth < 32; ++at) {
    const char letter = text[at];
    if (in_string && letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (!in_string && (letter == '[' || letter == '{')) ++depth;
    if (!in_string && (letter == ']' || letter == '}')) --depth;
  }
  return depth < 32;
}

}  // namespace

std::string encode_profile(const Profile& profile) {
  Json modules = Json::array();
  for (const ModuleFile& module : profile.modules)
    modules.push_back({{"path", module.path}, {"build_id", module.build_id}});
  Json locations = Json::array();
  for (const Location& location : profile.locations) {
    Json lines = Json::array();
    for (const SourceLine& line : location.lines) lines.push_back({line.function, line.file, line.line});
    locations.push_back(
        {location.module, location.offset, location.function_size, location.named, std::move(lines)});
  }
  Json sites = Json::array();
  for (const Profile::Site& site : profile.sites) {
    Json numbers = Json::array();
    for (const double* number : numbers_of(site.figures)) numbers.push_back(compact(*number));
    // The last is divided by the one before it and then raised to a power, so it must follow that one's
    // rounding.
    if (const double timed = site.figures.timed_blocks; timed > 0 && timed < 1000)
      numbers.back() = std::round(100 * site.figures.log_lifetime * std::round(timed) / timed) / 100;
    sites.push_back({site.process, site.stack, std::move(numbers)});
  }
  Json timeline = Json::array();
  for (const TimelinePoint& point : profile.timeline) {
    const auto rounded = [](double bytes) { return compact(std::round(bytes / 4096) * 4096); };
    timeline.push_back(
        {std::round(point.seconds * 1e3) / 1e3, compact(point.live_bytes), rounded(point.resident_bytes)});
  }
  Json json{{"format", kFormatName}};
  json.update(summary_to_json(profile.summary));
  json["format_version"] = kFormatVersion;
  json["exact"] = profile.exact;
  json["modules"] = std::move(modules);
  json["locations"] = std::move(locations);
  json["timeline"] = std::move(timeline);
  json["sites"] = std::move(sites);
  return gzip(to_text(json, -1));
}

Profile decode_profile(std::string_view bytes, std::string_view path) {
  if (bytes.empty()) fail("'", path, "' is empty; make a profile with 'allocswap profile'");
  const std::optional<std::string> text =
      looks_like_gzip(bytes) ? gunzip(bytes, kLargestProfile) : std::string(bytes);
  if (!text)
    fail("'", path,
         "' is cut short or damaged, or unpacks to over 1 GiB; copy it again, or make a new profile");
  if (!contains(std::string_view(*text).substr(0, 100), kFormatName)) {
    fail("'", path, "' is not an allocswap profile; give a file that 'allocswap profile' saved");
  }
  try {
    require(is_shallow(*text));
    const Json json = Json::parse(*text);
    const auto version = json.at("format_version").get<int64_t>();
    if (version > kFormatVersion) {
      fail("'", path, "' has format version ", version, ", and this allocswap reads up to ", kFormatVersion,
           "; upgrade allocswap");
    }
    require(version >= 1);
    return read_profile(json);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail("'", path, "' is damaged (", shorten(error.what(), 100), "); copy it again, or make a new profile");
  }
}

Profile load_profile(const std::string& path) {
  const auto bytes = path == "-" ? read_all(STDIN_FILENO, kLargestProfile) : read_file(path, kLargestProfile);
  if (!bytes) fail_with_errno("cannot read the profile '", path, "'");
  return decode_profile(*bytes, path);
}

}  // namespace allocswap
