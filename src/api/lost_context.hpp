#pragma once

namespace cupola::api {

/// Whether, after this status of the driver's, every call in the context fails with it.
bool loses_context(int code);

}  // namespace cupola::api
