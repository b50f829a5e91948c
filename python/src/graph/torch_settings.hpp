#pragma once

#include <string>

namespace cupola::python {

/// Whether this thread has a dispatch mode, or a function mode that does more than set the default device.
bool has_users_torch_mode();

/// Adds the grad mode, autocast, and the default dtype and device, if PyTorch has been imported.
void add_torch_settings_to_key(std::string& key);

}  // namespace cupola::python
