//! Advice that several commands give. A line that starts with spaces is one to copy.

pub(crate) const LINE_INFO: &str = "Compile the kernel with line information, which does not slow it:
  nvcc       -lineinfo
  NVRTC      \"-lineinfo\" among the options, and the source file's path as the program's name
  Rust-CUDA  CudaBuilder::new(..).debug(DebugInfo::LineTables)
  rustc      -C debuginfo=line-tables-only, for nvptx64-nvidia-cuda";

pub(crate) const COUNTERS: &str = "The driver keeps the GPU's performance counters for administrators. \
Run as root, or open them to all users and reboot:
  echo 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' | sudo tee /etc/modprobe.d/ncu.conf
In Docker, either do that on the host or start the container with:
  --cap-add=SYS_ADMIN";

pub(crate) const DRIVER: &str = "Install NVIDIA's driver and check it with `nvidia-smi`. \
In Docker, install the NVIDIA Container Toolkit and start the container with:
  --gpus all";

pub(crate) const SOURCE: &str = "Give NVRTC the source file's path as the program's name.";
