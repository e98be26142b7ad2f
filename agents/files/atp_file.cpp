#include "agents/files/atp_file.h"

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>

#include "agents/files/application.h"
#include "os/text/printable.h"
#include "output/cells.h"

namespace hsareplay::agents {
namespace {

// Without their prefixes, in the order of RCP 5.6's numbers from 0. A dash stands for an unused number.
constexpr std::string_view kHsaFunctions =
    " "
    "status_string init shut_down system_get_info system_extension_supported system_get_extension_table "
    "agent_get_info iterate_agents agent_get_exception_policies agent_extension_supported signal_create "
    "signal_destroy signal_load_scacquire signal_load_relaxed signal_store_relaxed signal_store_screlease "
    "signal_exchange_scacq_screl signal_exchange_scacquire signal_exchange_relaxed "
    "signal_exchange_screlease signal_cas_scacq_screl signal_cas_scacquire signal_cas_relaxed "
    "signal_cas_screlease signal_add_scacq_screl signal_add_scacquire signal_add_relaxed "
    "signal_add_screlease signal_subtract_scacq_screl signal_subtract_scacquire signal_subtract_relaxed "
    "signal_subtract_screlease signal_and_scacq_screl signal_and_scacquire signal_and_relaxed "
    "signal_and_screlease signal_or_scacq_screl signal_or_scacquire signal_or_relaxed signal_or_screlease "
    "signal_xor_scacq_screl signal_xor_scacquire signal_xor_relaxed signal_xor_screlease "
    "signal_wait_scacquire signal_wait_relaxed queue_create soft_queue_create queue_destroy "
    "queue_inactivate queue_load_read_index_scacquire queue_load_read_index_relaxed "
    "queue_load_write_index_scacquire queue_load_write_index_relaxed queue_store_write_index_relaxed "
    "queue_store_write_index_screlease queue_cas_write_index_scacq_screl queue_cas_write_index_scacquire "
    "queue_cas_write_index_relaxed queue_cas_write_index_screlease queue_add_write_index_scacq_screl "
    "queue_add_write_index_scacquire queue_add_write_index_relaxed queue_add_write_index_screlease "
    "queue_store_read_index_relaxed queue_store_read_index_screlease region_get_info "
    "agent_iterate_regions memory_allocate memory_free memory_copy memory_assign_agent memory_register "
    "memory_deregister isa_from_name isa_get_info isa_compatible code_object_serialize "
    "code_object_deserialize code_object_destroy code_object_get_info code_object_get_symbol "
    "code_symbol_get_info code_object_iterate_symbols executable_create executable_destroy "
    "executable_load_code_object executable_freeze executable_get_info executable_global_variable_define "
    "executable_agent_global_variable_define executable_readonly_variable_define executable_validate "
    "executable_get_symbol executable_symbol_get_info executable_iterate_symbols ext_program_create "
    "ext_program_destroy ext_program_add_module ext_program_iterate_modules ext_program_get_info "
    "ext_program_finalize ext_image_get_capability ext_image_data_get_info ext_image_create "
    "ext_image_destroy ext_image_copy ext_image_import ext_image_export ext_image_clear "
    "ext_sampler_create ext_sampler_destroy amd_coherency_get_type amd_coherency_set_type "
    "amd_profiling_set_profiler_enabled amd_profiling_async_copy_enable amd_profiling_get_dispatch_time "
    "amd_profiling_get_async_copy_time amd_profiling_convert_tick_to_system_domain "
    "amd_signal_async_handler amd_async_function amd_signal_wait_any amd_image_get_info_max_dim "
    "amd_queue_cu_set_mask amd_memory_pool_get_info amd_agent_iterate_memory_pools "
    "amd_memory_pool_allocate amd_memory_pool_free amd_memory_async_copy amd_agent_memory_pool_get_info "
    "amd_agents_allow_access amd_memory_pool_can_migrate amd_memory_migrate amd_memory_lock "
    "amd_memory_unlock amd_memory_fill amd_interop_map_buffer amd_interop_unmap_buffer amd_image_create "
    "extension_get_name system_major_extension_supported system_get_major_extension_table cache_get_info "
    "agent_iterate_caches agent_major_extension_supported signal_silent_store_relaxed "
    "signal_silent_store_screlease signal_group_create signal_group_destroy "
    "signal_group_wait_any_scacquire signal_group_wait_any_relaxed agent_iterate_isas isa_get_info_alt "
    "isa_get_exception_policies isa_get_round_method wavefront_get_info isa_iterate_wavefronts "
    "code_object_reader_create_from_file code_object_reader_create_from_memory code_object_reader_destroy "
    "executable_create_alt executable_load_program_code_object executable_load_agent_code_object "
    "executable_validate_alt executable_get_symbol_by_name executable_iterate_agent_symbols "
    "executable_iterate_program_symbols code_object_get_symbol_from_name amd_pointer_info "
    "amd_pointer_info_set_userdata amd_ipc_memory_create amd_ipc_memory_attach amd_ipc_memory_detach "
    "ext_image_get_capability_with_layout ext_image_data_get_info_with_layout "
    "ext_image_create_with_layout amd_signal_create amd_ipc_signal_create amd_ipc_signal_attach "
    "ven_amd_aqlprofile_validate_event ven_amd_aqlprofile_start ven_amd_aqlprofile_stop "
    "ven_amd_aqlprofile_legacy_get_pm4 ven_amd_aqlprofile_get_info ven_amd_aqlprofile_iterate_data "
    "ven_amd_aqlprofile_error_string ven_amd_loader_query_segment_descriptors "
    "ven_amd_loader_query_host_address ven_amd_loader_query_executable "
    "ven_amd_loader_executable_iterate_loaded_code_objects ven_amd_loader_loaded_code_object_get_info - - "
    "amd_queue_set_priority ven_amd_aqlprofile_version_major ven_amd_aqlprofile_version_minor "
    "ven_amd_aqlprofile_read amd_memory_async_copy_rect ";
constexpr std::string_view kOpenClFunctions =
    " "
    "GetPlatformIDs GetPlatformInfo GetDeviceIDs GetDeviceInfo CreateContext CreateContextFromType "
    "RetainContext ReleaseContext GetContextInfo CreateCommandQueue RetainCommandQueue "
    "ReleaseCommandQueue GetCommandQueueInfo CreateBuffer CreateSubBuffer CreateImage2D CreateImage3D "
    "RetainMemObject ReleaseMemObject GetSupportedImageFormats GetMemObjectInfo GetImageInfo "
    "SetMemObjectDestructorCallback CreateSampler RetainSampler ReleaseSampler GetSamplerInfo "
    "CreateProgramWithSource CreateProgramWithBinary RetainProgram ReleaseProgram BuildProgram "
    "UnloadCompiler GetProgramInfo GetProgramBuildInfo CreateKernel CreateKernelsInProgram RetainKernel "
    "ReleaseKernel SetKernelArg GetKernelInfo GetKernelWorkGroupInfo WaitForEvents GetEventInfo "
    "CreateUserEvent RetainEvent ReleaseEvent SetUserEventStatus SetEventCallback GetEventProfilingInfo "
    "Flush Finish EnqueueReadBuffer EnqueueReadBufferRect EnqueueWriteBuffer EnqueueWriteBufferRect "
    "EnqueueCopyBuffer EnqueueCopyBufferRect EnqueueReadImage EnqueueWriteImage EnqueueCopyImage "
    "EnqueueCopyImageToBuffer EnqueueCopyBufferToImage EnqueueMapBuffer EnqueueMapImage "
    "EnqueueUnmapMemObject EnqueueNDRangeKernel EnqueueTask EnqueueNativeKernel "
    "EnqueueAcquireD3D10ObjectsKHR EnqueueReleaseD3D10ObjectsKHR EnqueueAcquireGLObjects "
    "EnqueueReleaseGLObjects EnqueueMarker EnqueueWaitForEvents EnqueueBarrier CreateFromGLBuffer "
    "CreateFromGLTexture2D CreateFromGLTexture3D CreateFromGLRenderbuffer GetGLObjectInfo "
    "GetGLTextureInfo CreateEventFromGLsyncKHR GetGLContextInfoKHR CreateSubDevicesEXT RetainDeviceEXT "
    "ReleaseDeviceEXT GetDeviceIDsFromD3D10KHR CreateFromD3D10BufferKHR CreateFromD3D10Texture2DKHR "
    "CreateFromD3D10Texture3DKHR SetCommandQueueProperty CreateSubDevices RetainDevice ReleaseDevice "
    "CreateImage CreateProgramWithBuiltInKernels CompileProgram LinkProgram UnloadPlatformCompiler "
    "GetKernelArgInfo EnqueueFillBuffer EnqueueFillImage EnqueueMigrateMemObjects "
    "EnqueueMarkerWithWaitList EnqueueBarrierWithWaitList GetExtensionFunctionAddressForPlatform "
    "CreateFromGLTexture GetExtensionFunctionAddress CreateCommandQueueWithProperties CreatePipe "
    "GetPipeInfo SVMAlloc SVMFree EnqueueSVMFree EnqueueSVMMemcpy EnqueueSVMMemFill EnqueueSVMMap "
    "EnqueueSVMUnmap CreateSamplerWithProperties SetKernelArgSVMPointer SetKernelExecInfo SVMAllocAMD "
    "SVMFreeAMD EnqueueSVMFreeAMD EnqueueSVMMemcpyAMD EnqueueSVMMemFillAMD EnqueueSVMMapAMD "
    "EnqueueSVMUnmapAMD SetKernelArgSVMPointerAMD SetKernelExecInfoAMD CreateSsgFileObjectAMD "
    "GetSsgFileObjectInfoAMD RetainSsgFileObjectAMD ReleaseSsgFileObjectAMD EnqueueReadSsgFileAMD "
    "EnqueueWriteSsgFileAMD CloneKernel CreateProgramWithIL EnqueueSVMMigrateMem GetDeviceAndHostTimer "
    "GetHostTimer GetKernelSubGroupInfo SetDefaultDeviceCommandQueue SetProgramReleaseCallback "
    "SetProgramSpecializationConstant ";

// The number by which .atp files know a function.
unsigned rcpIdOf(std::string_view function) {
  constexpr unsigned kNewerThanRcp = 999;
  const bool isHsa = function.starts_with("hsa_");
  const std::string_view all = isHsa ? kHsaFunctions : kOpenClFunctions;
  const std::size_t place = all.find(' ' + std::string(function.substr(isHsa ? 4 : 2)) + ' ');
  return place != std::string_view::npos
             ? static_cast<unsigned>(std::ranges::count(all.substr(0, place), ' '))
             : kNewerThanRcp;
}

}  // namespace

AtpFile::AtpFile(const output::OutputFolder& folder, const std::string& name, Api api,
                 const CommonSettings& settings, bool hasCallers)
    : file_(folder, name), api_(api), hasCallers_(hasCallers) {
  const Application application = Application::ofThisProcess();
  header_ = fmt::format(
      "TraceFileVersion=3.2\nProfilerVersion={}\nApplication={}\nApplicationArgs={}\nWorkingDirectory={}\n"
      "UserTimer=False\nOS Version={}\nDisplayName={}\n",
      kRcpVersion, application.path, application.arguments, application.folder, application.system,
      application.name());
  addHeader(fmt::format("{}ExcludedAPIs={}", api == Api::Hsa ? "HSA" : "CL",
                        fmt::join(settings.excludedCalls, ",")));
}

void AtpFile::addHeader(std::string_view line) {
  const std::string whole = printable(line) + '\n';
  if (header_.find(whole) == std::string::npos) header_ += whole;
  file_.touch();
}

void AtpFile::addCall(const Call& call) {
  Thread& thread = threads_[call.thread];
  file_.addLine(thread.calls,
                fmt::format(FMT_COMPILE("{}{}{} ( {} ){}"), call.result, call.result.empty() ? "" : " = ",
                            call.name, call.arguments, call.remark));
  if (hasCallers_) file_.addLine(thread.callers, fmt::format("{}\t{}", call.name, call.caller));
  const auto [id, isNew] = rcpIds_.try_emplace(call.name);
  if (isNew) id->second = rcpIdOf(call.name);
  thread.heldTimes.emplace_back(fmt::format(FMT_COMPILE("{:<5}{}{:<21}{:<21}"), id->second,
                                            output::padded(call.name, 45), call.start, call.end),
                                call.extras);
  release(thread);
}

void AtpFile::release(Thread& thread) {
  for (auto& held = thread.heldTimes; !held.empty(); held.pop_front()) {
    auto& [line, extras] = held.front();
    if (extras && !*extras) return;
    file_.addLine(thread.times, extras ? line + extras->value_or("") : line);
  }
}

output::SectionedFile::Parts AtpFile::layout() const {
  output::SectionedFile::Parts parts{{header_}};
  const auto addThreads = [&](std::string_view title, Section Thread::* section) {
    parts.push_back({fmt::format("====={} {} Output=====\n", api_ == Api::Hsa ? "hsa" : "ocl", title)});
    for (const auto& [id, thread] : threads_) {
      parts.push_back({fmt::format("{}\n{}\n", id, thread.calls.lines), &(thread.*section)});
      if (section != &Thread::times) continue;
      std::string& held = parts.emplace_back().text;
      for (const auto& [line, extras] : thread.heldTimes)
        held.append(line).append(extras ? extras->value_or("") : "").push_back('\n');
    }
  };
  addThreads("API Trace", &Thread::calls);
  addThreads("Timestamp", &Thread::times);
  if (hasCallers_) addThreads("Stack Trace", &Thread::callers);
  if (api_ == Api::Hsa)
    parts.push_back({fmt::format("=====hsa Kernel Timestamp Output=====\n{}\n", packets_.lines), &packets_});
  return parts;
}

bool AtpFile::flush(bool now) {
  for (auto& [id, thread] : threads_) release(thread);
  if (now) file_.touch();
  return file_.flush(now, [this] { return layout(); });
}

}  // namespace hsareplay::agents
