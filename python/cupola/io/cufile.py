"""NVIDIA's cuFile, made safe to open and to configure. Most programs want `cupola.io.File` instead."""

from cupola import _core
from cupola._lazy import export as _export

Batch = _core.CuFileBatch
FileHandle = _core.CuFileHandle
Registration = _core.CuFileRegistration
Statistics = _core.CuFileStatistics
StreamOperation = _core.CuFileStreamOperation

bar_size = _core.cufile_bar_size
close = _core.cufile_close
get = _core.cufile_get
limits = _core.cufile_limits
open = _core.cufile_open
parameter_names = _core.cufile_parameter_names
reset_statistics = _core.cufile_reset_statistics
set = _core.cufile_set
start_statistics = _core.cufile_start_statistics
statistics = _core.cufile_statistics
stop_statistics = _core.cufile_stop_statistics
use_count = _core.cufile_use_count
version = _core.cufile_version

_export(globals(), {})
