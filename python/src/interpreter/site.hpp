#pragma once

namespace cupola::python {

/// Tells the pathfinder where this interpreter imports from, and so where wheels are. Needs the GIL.
void share_site_directories();

}  // namespace cupola::python
