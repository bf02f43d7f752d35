"""Locks the calling process in, for good: Landlock for files, seccomp for the rest. Linux only."""

import ctypes
import errno
import os
import re
import site
import struct
import sys
import sysconfig
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from teachsafe.core.package import PACKAGE

SECCOMP_LIBRARY = "libseccomp.so.2"
LIBRARY = re.compile(r"\.so(\.\d+)*$")

# From linux/landlock.h and linux/prctl.h.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
WRITE_FILE, READ_FILE, READ_DIR, MAKE_CHAR, MAKE_BLOCK = 1 << 1, 1 << 2, 1 << 3, 1 << 6, 1 << 11
RIGHTS_IN_VERSION = {1: (1 << 13) - 1, 2: (1 << 14) - 1, 3: (1 << 15) - 1}
SET_PARENT_DEATH_SIGNAL, SET_NO_NEW_PRIVILEGES = 1, 38

SYSTEM_FILES = """/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/fonts
/usr/share/zoneinfo /etc/ld.so.cache /etc/localtime /dev/urandom /proc/cpuinfo /proc/meminfo
/proc/self /sys/devices/system/cpu""".split()  # noqa: SIM905

# Every other system call fails. Landlock decides which paths the file calls may reach.
ALLOWED_CALLS = """read write readv writev pread64 pwrite64 creat close lseek stat lstat fstat
newfstatat statx statfs fstatfs getdents getdents64 access faccessat faccessat2 readlink readlinkat
getcwd chdir fchdir rmdir unlink unlinkat rename renameat renameat2 link linkat
symlink symlinkat ftruncate fsync fdatasync sendfile copy_file_range fadvise64 flock dup dup2
dup3 pipe pipe2 poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
sendto recvfrom getsockname mmap munmap mprotect mremap msync madvise brk mbind get_mempolicy
membarrier futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu
rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer getitimer pause
nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times getrusage getrlimit
sysinfo uname getrandom getpid getppid gettid getuid geteuid getgid getegid exit
exit_group""".split()  # noqa: SIM905
# Landlock does not guard these. They report success and do nothing, so shutil.copy still works.
IGNORED_CALLS = ["chmod", "fchmod", "fchmodat", "listxattr", "llistxattr", "flistxattr"]
# These say "not permitted" rather than "not implemented", which explains more.
REFUSED_CALLS = ["socket", "fork", "vfork", "execve", "execveat", "ptrace"]

ALLOW, FAIL_WITH, NOT_EQUAL, MASKED_EQUAL, ALL_THREADS = 0x7FFF0000, 0x50000, 1, 7, 4
CLONE_THREAD, INT = 0x10000, 0xFFFFFFFF


def landlock_version() -> int:
    """Returns the kernel's version of Landlock, or 0 where there is none."""
    return max(_libc().syscall(CREATE_RULESET, None, 0, 1), 0) if sys.platform == "linux" else 0


def missing_protections() -> list[str]:
    """Says what this machine lacks for isolation. The list is empty if it lacks nothing."""
    if sys.platform != "linux":
        return ["isolation needs Linux"]
    missing = []
    if not landlock_version():
        missing.append("files cannot be protected without Landlock, from Linux 5.13")
    try:
        ctypes.CDLL(SECCOMP_LIBRARY)
    except OSError:
        missing.append("the network and processes cannot be blocked without libseccomp2")
    return missing


def readable_paths() -> list[Path]:
    """Lists what students' code may read: libraries, but not the rest of sys.path."""
    torch = find_spec("torch")
    paths = [*SYSTEM_FILES, *site.getsitepackages(), sysconfig.get_path("stdlib")]
    paths += [os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)]
    paths += [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    if torch and torch.origin:
        paths.append(str(Path(torch.origin).parents[1]))
    return [*map(Path, dict.fromkeys(paths)), PACKAGE]


def shared_libraries() -> list[str]:
    """Lists the compiled libraries that this process has loaded, or could by LD_LIBRARY_PATH.

    A worker that imports PyTorch after it is confined needs them, wherever they are installed.
    It gets each file and not its folder, which may hold anything.
    """
    maps = Path("/proc/self/maps").read_text("utf-8", "surrogateescape").splitlines()
    files = [line[line.index("/") :] for line in maps if "/" in line]
    for folder in filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":")):
        files += map(str, Path(folder).glob("*.so*"))
    return sorted(name for name in set(files) if LIBRARY.search(name) and os.path.isfile(name))


def die_with_parent() -> None:
    """Has the kernel kill this process when its parent ends."""
    _checked(_libc().prctl(SET_PARENT_DEATH_SIGNAL, 9, 0, 0, 0))


def restrict_files(
    scratch: Path, version: int, readable: Iterable[Path], writable: Iterable[Path]
) -> None:
    """Allows reading the libraries, writing `scratch` and the files given, and nothing else."""
    # Threads that already run would stay free, so there must be none.
    if len(os.listdir("/proc/self/task")) > 1:
        raise OSError("a library started a thread before the process was locked")
    libc, handled = _libc(), RIGHTS_IN_VERSION[min(version, 3)]
    rights = dict.fromkeys([*readable_paths(), *readable], READ_FILE | READ_DIR)
    rights |= dict.fromkeys([Path(os.devnull), *writable], READ_FILE | READ_DIR | WRITE_FILE)
    rights[scratch] = handled & ~(MAKE_CHAR | MAKE_BLOCK)
    ruleset = _checked(libc.syscall(CREATE_RULESET, struct.pack("Q", handled), 8, 0))
    for path, granted in rights.items():
        if os.path.exists(path):
            granted &= handled if path.is_dir() else READ_FILE | WRITE_FILE
            opened = os.open(path, os.O_PATH)
            _checked(libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", granted, opened), 0))
            os.close(opened)
    _checked(libc.prctl(SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    _checked(libc.syscall(RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)
    # Root gives up its powers, among them that of raising its own limits.
    _checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))


def restrict_calls(version: int, gpu: bool) -> None:
    """Allows only the listed system calls: no network, no new process, no signal to others."""
    seccomp = ctypes.CDLL(SECCOMP_LIBRARY)
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(FAIL_WITH | errno.ENOSYS))

    def add(action: int, names: Iterable[str], *test: int) -> None:
        """`test` is (argument, comparison, a, b), as in libseccomp's scmp_arg_cmp."""
        for name in names:
            number = seccomp.seccomp_syscall_resolve_name(name.encode())
            if number >= 0:  # Not every processor has every call.
                packed = struct.pack("IIQQ", *test) if test else None
                _checked(seccomp.seccomp_rule_add_array(rules, action, number, bool(test), packed))

    def allow_if(name: str, argument: int, values: Iterable[int], mask: int = INT) -> None:
        for value in values:
            add(ALLOW, [name], argument, MASKED_EQUAL, mask, value)

    add(ALLOW, ALLOWED_CALLS)
    add(FAIL_WITH | 0, IGNORED_CALLS)
    # Likewise for a given date. For "now" it must fail, or Path.touch would create no file.
    add(FAIL_WITH | 0, ["utimensat"], 2, NOT_EQUAL, 0, 0)
    add(FAIL_WITH | errno.EPERM, REFUSED_CALLS)
    add(FAIL_WITH | errno.EPERM, ["clone"], 0, MASKED_EQUAL, CLONE_THREAD, 0)
    allow_if("clone", 0, [CLONE_THREAD], CLONE_THREAD)
    for name in ("kill", "tgkill"):
        allow_if(name, 0, [os.getpid()], mask=2**64 - 1)
        add(FAIL_WITH | errno.EPERM, [name], 0, NOT_EQUAL, os.getpid(), 0)
    # A folder that its owner cannot list could be neither measured nor removed.
    allow_if("umask", 0, [0], 0o700)
    allow_if("mkdir", 1, [0o700], 0o700)
    allow_if("mkdirat", 2, [0o700], 0o700)
    allow_if("prlimit64", 0, [0])
    allow_if("socketpair", 1, [1], 0xF)  # A connected stream, which asyncio needs.
    allow_if("fcntl", 1, [*range(8), 1030])  # Not F_SETOWN, which can signal another process.
    # Before version 3 Landlock lets a file that may only be read be emptied.
    for name, flags in (("open", 1), ("openat", 2)):
        allow_if(name, flags, [0], os.O_TRUNC)
        allow_if(name, flags, [os.O_WRONLY, os.O_RDWR], os.O_ACCMODE)
    if version >= 3:
        add(ALLOW, ["truncate"])
    if gpu:
        add(ALLOW, ["ioctl"])
    else:
        allow_if("ioctl", 1, [0x5401, 0x5413, 0x5421, 0x5450, 0x5451])  # isatty and fd flags.
    _checked(seccomp.seccomp_attr_set(rules, ALL_THREADS, 1))
    _checked(seccomp.seccomp_load(rules))


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        code = ctypes.get_errno() if result == -1 else -result
        raise OSError(code, os.strerror(code))
    return result
