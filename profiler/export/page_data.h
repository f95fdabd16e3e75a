// What the scripts of a profile's page read. page/stacks.js describes each field.
#pragma once

#include "profiler/export/report.h"

namespace allocswap {

// JSON, packed with gzip, in base64. It has every stack whole while it stays within about 4.5 MB and what a
// browser can search at once. Beyond that, the smallest are summed by site.
std::string page_data(const ReportRequest& request);

}  // namespace allocswap
