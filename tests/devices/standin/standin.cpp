// A PrivateUse1 device whose memory is the host's and whose kernels are the CPU's.
//
// Real: device tensors and their errors, the engine's device thread, a generator of its own and a memory limit.
// Imitated on request: kernel noise, TF32, and the capture of a graph. Absent: streams and cuDNN.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/csrc/autograd/anomaly_mode.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/library.h>

#include <atomic>
#include <random>
#include <thread>

using namespace at;

// Python reads and sets these through ctypes.
extern "C" {
std::atomic<long> standin_used{0}, standin_peak{0};
long standin_limit = 0;
double standin_atomics = 0;  // relative noise of every product, unless deterministic kernels are asked for
double standin_noise = 0;    // the same in a backward pass, whatever is asked for
bool standin_tf32 = false;
bool standin_capturing = false;
}

namespace {

const Device DEVICE(kPrivateUse1, 0);
const c10::DispatchKeySet DEVICE_KEYS(c10::DispatchKey::PrivateUse1), HOST_KEYS(c10::DispatchKey::CPU);

// Memory

constexpr size_t HEADER = 64;  // holds a block's size, and keeps its alignment

void release(void* block) {
  standin_used -= *static_cast<long*>(block);
  c10::free_cpu(block);
}

struct CountingAllocator : c10::Allocator {
  DataPtr allocate(size_t bytes) override {
    long size = bytes;
    TORCH_CHECK_WITH(OutOfMemoryError, !standin_limit || standin_used + size <= standin_limit, "Stand-in out of memory.");
    auto* block = static_cast<char*>(c10::alloc_cpu(bytes + HEADER));
    *reinterpret_cast<long*>(block) = size;
    standin_peak = std::max(standin_peak.load(), standin_used += size);
    return {block + HEADER, block, release, DEVICE};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} allocator;

Storage copy_to_device(const Storage& storage) {
  Storage copy(Storage::use_byte_size_t(), storage.nbytes(), &allocator, true);
  if (storage.nbytes()) memcpy(copy.mutable_data(), storage.data(), storage.nbytes());
  return copy;
}

Storage seen_from_host(const Storage& storage) {
  DataPtr data(storage.mutable_data(), Device(kCPU));
  return Storage(Storage::use_byte_size_t(), storage.nbytes(), std::move(data), c10::GetAllocator(kCPU), true);
}

Tensor laid_out_like(const Tensor& model, Storage storage, c10::DispatchKeySet keys) {
  c10::InferenceMode alike(model.is_inference());
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  tensor._set_conj(model.is_conj());
  tensor._set_neg(model.is_neg());
  return tensor;
}

// The device

struct Hooks : PrivateUse1HooksInterface {
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  void resizePrivateUse1Bytes(const Storage& storage, size_t bytes) const override {
    auto data = allocator.allocate(bytes);
    if (auto kept = std::min(bytes, storage.nbytes())) memcpy(data.get(), storage.data(), kept);
    storage.set_data_ptr_noswap(std::move(data));
    storage.set_nbytes(bytes);
  }
};

struct Guard : c10::impl::DeviceGuardImplInterface {
  DeviceType type() const override { return kPrivateUse1; }
  Device exchangeDevice(Device) const override { return DEVICE; }
  Device getDevice() const override { return DEVICE; }
  void setDevice(Device) const override {}
  void uncheckedSetDevice(Device) const noexcept override {}
  c10::Stream getStream(Device) const noexcept override { return c10::Stream(c10::Stream::DEFAULT, DEVICE); }
  c10::Stream getDefaultStream(Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  DeviceIndex deviceCount() const noexcept override { return 1; }
  void record(void**, const c10::Stream&, DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
};

Generator& generator() {
  static Generator own = at::detail::createCPUGenerator();
  return own;
}

// The CPU's kernels draw from the CPU's generator, so the two change places for the length of a call.
void swap_generators() {
  Generator cpu = at::detail::getDefaultCPUGenerator();
  auto state = cpu.get_state();
  cpu.set_state(generator().get_state());
  generator().set_state(state);
}

// Imprecise kernels

bool is_product(const std::string& name) {
  return name == "aten::mm" || name == "aten::addmm" || name == "aten::bmm" || name == "aten::convolution" ||
      name == "aten::convolution_backward";
}

Tensor cut_to_tf32(const Tensor& tensor) {
  return tensor.view(kInt).bitwise_and(~0x1fff).view(kFloat);
}

double noise_now() {
  bool is_backward = torch::autograd::get_current_graph_task_id() != -1;
  return (globalContext().deterministicAlgorithms() ? 0 : standin_atomics) + (is_backward ? standin_noise : 0);
}

void disturb(const Tensor& tensor, double noise) {
  if (!noise || tensor.scalar_type() == kDouble) return;
  auto entropy = at::detail::createCPUGenerator(std::random_device()());
  tensor.copy_(tensor.new_empty(tensor.sizes(), kDouble).normal_(1, noise, entropy).mul(tensor));
}

// Kernels

// Shows a kernel of the CPU the device's tensors as its own, and brings its results back.
class HostCall {
 public:
  Tensor to_host(const Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    if (!tensor.is_privateuseone()) return tensors_.emplace_back(tensor, tensor).second;
    for (auto& [device, host] : tensors_)
      if (device.is_same(tensor)) return host;
    return tensors_.emplace_back(tensor, laid_out_like(tensor, to_host(tensor.storage()), HOST_KEYS)).second;
  }

  void follow_resizing() {
    for (auto& [device, host] : storages_) {
      if (host.data() == device.data()) continue;
      device.set_data_ptr_noswap(std::move(copy_to_device(host).mutable_data_ptr()));
      device.set_nbytes(host.nbytes());
    }
    for (auto& [device, host] : tensors_) {
      if (!device.is_privateuseone()) continue;
      bool is_same = device.sizes() == host.sizes() && device.strides() == host.strides();
      if (!is_same || device.storage_offset() != host.storage_offset())
        device.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
    }
  }

  Tensor to_device(const Tensor& result) {
    if (!result.defined()) return result;
    for (auto& [device, host] : tensors_)
      if (host.is_same(result)) return device;
    for (auto& [device, host] : storages_)
      if (host.is_alias_of(result.storage())) return laid_out_like(result, device, DEVICE_KEYS);
    return laid_out_like(result, copy_to_device(result.storage()), DEVICE_KEYS);
  }

 private:
  Storage to_host(const Storage& storage) {
    for (auto& [device, host] : storages_)
      if (device.is_alias_of(storage)) return host;
    return storages_.emplace_back(storage, seen_from_host(storage)).second;
  }

  std::vector<std::pair<Tensor, Tensor>> tensors_;
  std::vector<std::pair<Storage, Storage>> storages_;
};

template <typename Change>
void change_tensors(c10::IValue& value, Change change) {
  if (value.isTensor()) {
    value = change(value.toTensor());
  } else if (value.isTensorList()) {
    c10::List<Tensor> changed;
    for (Tensor tensor : value.toTensorList()) changed.push_back(change(tensor));
    value = changed;
  } else if (value.isOptionalTensorList()) {
    c10::List<std::optional<Tensor>> changed;
    for (std::optional<Tensor> tensor : value.toOptionalTensorList())
      changed.push_back(tensor ? std::optional<Tensor>(change(*tensor)) : tensor);
    value = changed;
  }
}

void require_no_capture() {
  TORCH_CHECK(!standin_capturing, "operation not permitted when stream is capturing");
}

void run_on_host(const c10::OperatorHandle& operation, torch::jit::Stack* stack) {
  const auto& schema = operation.schema();
  bool multiplies = is_product(schema.name()), draws = operation.hasTag(at::Tag::nondeterministic_seeded);
  if (schema.name() == "aten::_local_scalar_dense") require_no_capture();
  c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  HostCall call;
  auto argument = stack->end() - schema.arguments().size();
  for (const auto& declared : schema.arguments()) {
    bool is_cut = standin_tf32 && multiplies && !declared.is_out();
    change_tensors(*argument, [&](const Tensor& tensor) {
      auto host = call.to_host(tensor);
      return is_cut && host.defined() && host.scalar_type() == kFloat ? cut_to_tf32(host) : host;
    });
    if (argument->isDevice()) *argument = Device(kCPU);
    ++argument;
  }
  if (draws) swap_generators();
  operation.redispatchBoxed(HOST_KEYS, stack);
  if (draws) swap_generators();
  auto results = c10::ArrayRef(*stack).slice(stack->size() - schema.returns().size());
  for (const auto& result : results)
    if (multiplies && result.isTensor() && result.toTensor().defined()) disturb(result.toTensor(), noise_now());
  call.follow_resizing();
  for (auto result = stack->end() - results.size(); result != stack->end(); ++result)
    change_tensors(*result, [&](const Tensor& tensor) { return call.to_device(tensor); });
}

Tensor copy_from(const Tensor& from, const Tensor& to, bool) {
  if (to.is_cpu()) require_no_capture();
  c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  HostCall call;
  call.to_host(to).copy_(call.to_host(from));
  return to;
}

template <typename T>
using Maybe = std::optional<T>;

Tensor make_empty(IntArrayRef sizes, Maybe<ScalarType> type, Maybe<Layout>, Maybe<Device>, Maybe<bool>, Maybe<MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, DEVICE_KEYS, c10::dtype_or_default(type), format);
}

Tensor make_strided(IntArrayRef sizes, IntArrayRef strides, Maybe<ScalarType> type, Maybe<Layout>, Maybe<Device>, Maybe<bool>) {
  return at::detail::empty_strided_generic(sizes, strides, &allocator, DEVICE_KEYS, c10::dtype_or_default(type));
}

Tensor& set_storage(Tensor& tensor, Storage storage, int64_t offset, IntArrayRef sizes, IntArrayRef strides) {
  auto* implementation = tensor.unsafeGetTensorImpl();
  implementation->set_storage_keep_dtype(storage);
  if (strides.data())
    implementation->set_sizes_and_strides(sizes, strides);
  else
    implementation->set_sizes_contiguous(sizes);
  implementation->set_storage_offset(offset);
  return tensor;
}

Tensor& set_whole_storage(Tensor& tensor, Storage storage) {
  return set_storage(tensor, storage, 0, {static_cast<int64_t>(storage.nbytes() / tensor.itemsize())}, {});
}

torch::CppFunction on_host() {
  return torch::CppFunction::makeFromBoxedFunction<&run_on_host>();
}

}  // namespace

extern "C" {

void standin_start() {
  c10::SetAllocator(kPrivateUse1, &allocator);
  RegisterPrivateUse1HooksInterface(new Hooks);
  static c10::impl::DeviceGuardImplRegistrar registrar(kPrivateUse1, new Guard);
  static torch::Library every(torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  static torch::Library aten(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  every.fallback(on_host());
  aten.impl("empty.memory_format", make_empty).impl("empty_strided", make_strided).impl("_copy_from", copy_from);
  aten.impl("set_.source_Storage_storage_offset", set_storage).impl("set_.source_Storage", set_whole_storage);
  // These have kernels for every device, which would hide the fallback.
  for (auto name : {"convolution", "convolution_backward", "native_group_norm", "native_layer_norm", "resize_"})
    aten.impl(name, on_host());
}

// The engine's device thread frees a backward call, and the Python objects in it, after that call has returned. If Python
// is shutting down by then, the process aborts. So the thread is given one more call, which has no Python object.
void standin_drain() {
  standin_limit = 0;
  torch::autograd::AnomalyMode::set_enabled(false);
  std::thread([] {
    try {
      auto leaf = make_empty({}, kFloat, {}, {}, {}, {}).set_requires_grad(true);
      leaf.backward(leaf.detach());
    } catch (const std::exception&) {  // a forked child has no such thread
    }
  }).join();
}

void standin_seed(unsigned long seed) {
  generator().set_current_seed(seed);
}

void standin_get_state(void* to) {
  auto state = generator().get_state();
  memcpy(to, state.data_ptr(), state.numel());
}

void standin_set_state(void* from) {
  auto state = generator().get_state();
  memcpy(state.data_ptr(), from, state.numel());
  generator().set_state(state);
}
}
