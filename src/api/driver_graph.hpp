#pragma once

#include "api/driver.hpp"

namespace cupola::api {

// Definitions
CUPOLA_DRIVER_FUNCTION(cuGraphCreate, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphDestroy, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphClone, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphGetNodes, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphGetEdges, 12030);
CUPOLA_DRIVER_FUNCTION(cuGraphAddDependencies, 12030);
CUPOLA_DRIVER_FUNCTION(cuGraphRemoveDependencies, 12030);
CUPOLA_DRIVER_FUNCTION(cuGraphConditionalHandleCreate, 12030);
CUPOLA_DRIVER_FUNCTION(cuGraphDebugDotPrint, 11030);

// Nodes
CUPOLA_DRIVER_FUNCTION(cuGraphAddNode, 12030);
CUPOLA_DRIVER_FUNCTION(cuGraphDestroyNode, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeSetParams, 12020);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeGetParams, 13020);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeGetType, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeFindInClone, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeGetDependencies, 12030);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeGetDependentNodes, 12030);
CUPOLA_DRIVER_FUNCTION(cuGraphKernelNodeGetParams, 12000);
CUPOLA_DRIVER_FUNCTION(cuGraphKernelNodeGetAttribute, 11000);
CUPOLA_DRIVER_FUNCTION(cuGraphKernelNodeSetAttribute, 11000);
CUPOLA_DRIVER_FUNCTION(cuGraphMemcpyNodeGetParams, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphMemsetNodeGetParams, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphHostNodeGetParams, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphChildGraphNodeGetGraph, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphMemAllocNodeGetParams, 11040);
CUPOLA_DRIVER_FUNCTION(cuGraphMemFreeNodeGetParams, 11040);
CUPOLA_DRIVER_FUNCTION(cuFuncGetName, 12030);

// Capture
CUPOLA_DRIVER_FUNCTION(cuStreamBeginCapture, 10010);
CUPOLA_DRIVER_FUNCTION(cuStreamBeginCaptureToGraph, 12030);
CUPOLA_DRIVER_FUNCTION(cuStreamEndCapture, 10000);
CUPOLA_DRIVER_FUNCTION(cuStreamGetCaptureInfo, 12030);
CUPOLA_DRIVER_FUNCTION(cuStreamUpdateCaptureDependencies, 12030);

// Executable graphs
CUPOLA_DRIVER_FUNCTION(cuGraphInstantiateWithParams, 12000);
CUPOLA_DRIVER_FUNCTION(cuGraphExecDestroy, 10000);
CUPOLA_DRIVER_FUNCTION(cuGraphExecUpdate, 12000);
CUPOLA_DRIVER_FUNCTION(cuGraphExecNodeSetParams, 12020);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeSetEnabled, 11060);
CUPOLA_DRIVER_FUNCTION(cuGraphNodeGetEnabled, 11060);
CUPOLA_DRIVER_FUNCTION(cuGraphUpload, 11010);
CUPOLA_DRIVER_FUNCTION(cuGraphLaunch, 10000);

// User objects
CUPOLA_DRIVER_FUNCTION(cuUserObjectCreate, 11030);
CUPOLA_DRIVER_FUNCTION(cuUserObjectRelease, 11030);
CUPOLA_DRIVER_FUNCTION(cuGraphRetainUserObject, 11030);
CUPOLA_DRIVER_FUNCTION(cuGraphReleaseUserObject, 11030);

}  // namespace cupola::api
