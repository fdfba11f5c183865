#include "analysis/places.h"

#include "base/words.h"

#define INDUCTOR_NAME_SIZE 52

// torch.profiler strips the folder that a module was imported from, so only its name tells.
static const char standard_library[] =
    "__future__ _collections_abc _py_abc _pydecimal _strptime _threading_local _weakrefset abc "
    "argparse ast asyncio base64 bisect bz2 cProfile calendar codecs collections concurrent "
    "configparser contextlib contextvars copy copyreg csv ctypes dataclasses datetime decimal "
    "difflib dis email encodings enum fnmatch fractions functools genericpath getpass gettext glob "
    "gzip hashlib heapq hmac http importlib inspect io ipaddress json keyword linecache locale "
    "logging lzma multiprocessing numbers operator os pathlib pickle pickletools pkgutil platform "
    "posixpath pprint queue random re reprlib runpy sched secrets selectors shlex shutil signal "
    "site socket socketserver sre_compile sre_parse ssl stat statistics string struct subprocess "
    "sysconfig tarfile tempfile textwrap threading timeit tokenize traceback types typing unittest "
    "urllib uuid warnings weakref xml zipfile zipimport";
static const char packages[] =
    "IPython PIL _pytest accelerate aiohttp aiter albumentations anyio apex bitsandbytes boto3 "
    "botocore click cloudpickle cupy cutlass cv2 datasets deep_ep deep_gemm deepspeed diffusers "
    "dill einops fairscale fastapi fbgemm_gpu filelock flash_attn flashinfer fsspec functorch "
    "google "
    "grpc h5py huggingface_hub hydra ipykernel jinja2 liger_kernel lightning lightning_fabric "
    "lightning_utilities megatron mlflow mpmath msgspec networkx numba numpy nvidia omegaconf "
    "optree "
    "packaging pandas peft pluggy prometheus_client psutil pyarrow pydantic pytorch_lightning ray "
    "requests rich safetensors scipy sgl_kernel sglang six sklearn starlette sympy tensorboard "
    "tensordict tensorrt_llm timm tokenizers torch torch_geometric torchao torchaudio torchdata "
    "torchmetrics torchrec torchvision tornado tqdm transformer_engine transformers triton "
    "triton_kernels trl typing_extensions urllib3 uvicorn uvloop vllm wandb webdataset xformers "
    "yaml zmq";

/** Wherever its cache is, Inductor names a file "c" and a hash in base 32. */
static bool is_inductors(const char *file)
{
    const char *name = basename(file);
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz234567");
    return *name == 'c' && size == INDUCTOR_NAME_SIZE && strcmp(name + size, ".py") == 0;
}

bool is_written_by_user(const struct symbol *symbol)
{
    const char *file = symbol->file;
    if (!*file || is_inductors(file) || STARTS_WITH(file, "<frozen ", "<eval_with_key>") ||
        CONTAINS(file, "site-packages/", "dist-packages/", "/lib/python3", "/lib64/python3",
                 "/torchinductor_", "/torch_compile_cache/"))
        return false;
    // Generated methods, such as a dataclass's. `python -c` has that file too, but no __init__.
    if (strcmp(file, "<string>") == 0)
        return !ends_with(symbol->name, "__") && !ends_with(symbol->name, "<lambda>");
    size_t top = strcspn(file, "/.");
    return !is_listed(file, top, standard_library) && !is_listed(file, top, packages);
}

bool is_users_code(const struct symbol *symbol)
{
    bool is_command = symbol->line <= 1 && strcmp(symbol->file, "<string>") == 0 &&
                      strcmp(symbol->name, "<module>") == 0;
    return !is_command && is_written_by_user(symbol);
}

bool is_users_place(const struct symbol *symbol)
{
    return is_users_code(symbol) && !ends_with(symbol->name, "comp>") &&
           !ends_with(symbol->name, "<genexpr>");
}

/** A native function is known by its name alone, without its parameters. */
static bool print_if_native(const struct symbol *symbol, struct buffer *out)
{
    bool is_native = !symbol->line && strstr(symbol->name, "::") && strchr(symbol->name, '(');
    if (is_native)
        buffer_printf(out, "%.*s", (int)strcspn(symbol->name, "("), symbol->name);
    return is_native;
}

const char *place_in_full(const struct symbol *symbol, struct buffer *scratch)
{
    scratch->size = 0;
    if (*symbol->file && !print_if_native(symbol, scratch))
        buffer_printf(scratch, "%s:%u in %s", symbol->file, symbol->line, symbol->name);
    return buffer_string(scratch);
}

const char *place_in_brief(const struct symbol *symbol, struct buffer *scratch)
{
    scratch->size = 0;
    if (*symbol->file && !print_if_native(symbol, scratch))
        buffer_printf(scratch, "%s:%u", basename(symbol->file), symbol->line);
    return buffer_string(scratch);
}

const char *command_in_brief(const char *command, struct buffer *scratch)
{
    scratch->size = 0;
    while (*command) {
        size_t size = strcspn(command, " ");
        const char *word = command;
        if (*command == '/' && size > 1)
            word = (const char *)memrchr(command, '/', size - 1) + 1;
        command += size + (command[size] == ' ');
        buffer_append(scratch, word, command - word);
    }
    return buffer_string(scratch);
}
