// Writes the perftools.profiles.Profile message. The numbers are its field tags.
// Parca refuses a profile unless the ids of each kind count up from 1 in the order of the file.
#include <algorithm>
#include <cmath>
#include <map>

#include <protozero/pbf_writer.hpp>

#include "profiler/export/report.h"
#include "profiler/format/gzip.h"

namespace allocswap {
namespace {

using protozero::pbf_writer;

constexpr std::array<std::pair<const char*, const char*>, 7> kSampleTypes{{{"alloc_objects", "count"},
                                                                           {"alloc_space", "bytes"},
                                                                           {"inuse_objects", "count"},
                                                                           {"inuse_space", "bytes"},
                                                                           {"peak_space", "bytes"},
                                                                           {"temporary_objects", "count"},
                                                                           {"lost_space", "bytes"}}};
constexpr size_t kSampleTypesOfGo = 4;

class PprofWriter {
 public:
  PprofWriter(const Profile& profile, size_t sample_types) : profile_(profile), sample_types_(sample_types) {
    string_id("");
  }

  std::string write(const SiteMetric& shown) {
    for (const auto& [type, unit] : std::span(kSampleTypes).first(sample_types_))
      write_value_type(1, type, unit);
    write_value_type(11, "space", "bytes");
    root_.add_int64(12, 1);  // The samples are scaled up already.
    for (const Profile::Site& site : profile_.sites) write_sample(site);
    write_mappings();
    for (size_t index = 0; index < profile_.locations.size(); ++index) write_location(index);
    for (size_t index = 0; index < functions_.size(); ++index) {
      pbf_writer function(root_, 5);
      function.add_uint64(1, index + 1);
      function.add_int64(2, functions_[index].first);
      function.add_int64(4, functions_[index].second);
    }
    static constexpr std::array kTypeOfMetric{"alloc_objects", "alloc_space",       "peak_space",
                                              "inuse_space",   "temporary_objects", "lost_space"};
    root_.add_int64(9, std::llround(profile_.summary.start_time * 1e9));
    root_.add_int64(10, std::llround(profile_.summary.use.seconds * 1e9));
    root_.add_int64(14, string_id(kTypeOfMetric.at(&shown - kSiteMetrics.data())));
    for (const std::string& text : strings_) root_.add_string(6, text);
    return gzip(message_);
  }

 private:
  // Each file gets an address range of its own, since the profile holds offsets. Collectors subtract one
  // scrape from the next by addresses, so the range must follow from the file alone.
  static uint64_t start_of(const ModuleFile& file) {
    constexpr uint32_t kRanges = (1 << (63 - recording::kFrameOffsetBits)) - 2;
    return recording::make_frame(std::hash<std::string>()(file.build_id + file.path) % kRanges + 1, 0);
  }

  int64_t string_id(const std::string& text) {
    const auto [known, is_new] = string_ids_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return known->second;
  }

  void write_value_type(protozero::pbf_tag_type tag, const char* type, const char* unit) {
    pbf_writer value_type(root_, tag);
    value_type.add_int64(1, string_id(type));
    value_type.add_int64(2, string_id(unit));
  }

  void write_sample(const Profile::Site& site) {
    pbf_writer sample(root_, 2);
    std::vector<uint64_t> ids;
    for (const uint32_t location : site.stack) ids.push_back(location + uint64_t{1});
    sample.add_packed_uint64(1, ids.begin(), ids.end());
    const SiteFigures& figures = site.figures;
    std::vector<int64_t> values;
    for (const double value :
         {figures.allocations.value, figures.bytes.value, figures.leaked_blocks, figures.leaked.value,
          figures.peak.value, figures.temporary.value, figures.lost.value}) {
      values.push_back(std::llround(site.is_base ? -value : value));
    }
    values.resize(sample_types_);
    sample.add_packed_int64(2, values.begin(), values.end());
    // Collectors go by labels too, and an ended process's figures move to the sum for its program.
    if (sample_types_ == kSampleTypesOfGo || site.process >= profile_.summary.processes.size()) return;
    pbf_writer label(sample, 3);
    label.add_int64(1, string_id("pid"));
    label.add_int64(3, profile_.summary.processes[site.process].pid);
  }

  // Readers take the first mapping for the program: here, the one that allocated most often.
  void write_mappings() {
    const std::vector<ProcessSummary>& processes = profile_.summary.processes;
    const auto busiest =
        std::max_element(processes.begin(), processes.end(), [](const auto& left, const auto& right) {
          return left.counts.allocations() < right.counts.allocations();
        });
    std::vector<ModuleFile> files = profile_.modules;
    const std::string program = busiest != processes.end() ? busiest->program : "";
    const auto is_program = [&](const ModuleFile& file) { return file.path == program; };
    if (std::none_of(files.begin(), files.end(), is_program)) files.push_back({program, ""});
    mapping_ids_.resize(files.size());
    uint64_t written = 0;
    for (const bool programs_turn : {true, false}) {
      for (size_t index = 1; index < files.size(); ++index) {
        if (is_program(files[index]) == programs_turn)
          write_mapping(files[index], mapping_ids_[index] = ++written);
      }
    }
  }

  void write_mapping(const ModuleFile& file, uint64_t id) {
    pbf_writer mapping(root_, 3);
    mapping.add_uint64(1, id);
    mapping.add_uint64(2, start_of(file));
    mapping.add_uint64(3, start_of(file) + recording::make_frame(0, UINT64_MAX));
    mapping.add_int64(5, string_id(file.path));
    mapping.add_int64(6, string_id(file.build_id));
    for (const protozero::pbf_tag_type already_resolved : {7, 8, 9, 10})
      mapping.add_bool(already_resolved, true);
  }

  void write_location(size_t index) {
    const Location& source = profile_.locations[index];
    pbf_writer location(root_, 4);
    location.add_uint64(1, index + 1);
    location.add_uint64(2, mapping_ids_[source.module]);
    location.add_uint64(3,
                        (source.module != 0 ? start_of(profile_.modules[source.module]) : 0) + source.offset);
    for (const SourceLine& source_line : source.lines) {
      const std::pair key{string_id(source_line.function), string_id(source_line.file)};
      const auto [known, is_new] = function_ids_.try_emplace(key, functions_.size() + 1);
      if (is_new) functions_.push_back(key);
      pbf_writer line(location, 4);
      line.add_uint64(1, known->second);
      line.add_int64(2, source_line.line);
    }
  }

  const Profile& profile_;
  size_t sample_types_;
  std::string message_;
  pbf_writer root_{message_};
  Strings strings_;
  std::map<std::string, int64_t> string_ids_;
  std::vector<uint64_t> mapping_ids_;                   // By module. 0 is none.
  std::vector<std::pair<int64_t, int64_t>> functions_;  // The name and the file.
  std::map<std::pair<int64_t, int64_t>, uint64_t> function_ids_;
};

}  // namespace

std::string pprof_report(const ReportRequest& request) {
  const size_t unknown = kSiteMetrics.size() - request.metrics().size();
  return PprofWriter(request.profile, kSampleTypes.size() - unknown).write(request.chosen_metric());
}

std::string go_heap_profile(const Profile& profile, const SiteMetric& shown) {
  return PprofWriter(profile, kSampleTypesOfGo).write(shown);
}

}  // namespace allocswap
