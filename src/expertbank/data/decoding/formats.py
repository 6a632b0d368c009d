"""How formats are told apart, both those that are read and those that are only named."""

import re
from typing import NamedTuple

HEAD_BYTES = 512


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    signature: bytes = rb"(?!)"
    """A pattern for the start of the file. Without one, only the suffix tells the format."""

    def starts(self, head: bytes) -> bool:
        return re.match(self.signature, head, re.DOTALL) is not None


# Older scanners write no preamble, and some no file meta information either.
DICOM = Format(
    "DICOM",
    (".dcm", ".dicom", ".ima"),
    rb".{128}DICM|DICM|\x08\x00|\x00\x08\x00.[A-Z]{2}|\x02\x00[\x00-\x10]\x00[OU]",
)
TIFF = Format("TIFF", (".tif", ".tiff", ".btf", ".lsm", ".svs", ".ndpi"), rb"II[*+]\0|MM\0[*+]")
NIFTI = Format("NIfTI", (".nii", ".nii.gz"), rb".{344}n\+1\0|.{4}n\+2\0")
JPEG = Format("JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), rb"\xff\xd8\xff")
READ = (
    DICOM, TIFF, NIFTI, JPEG,
    Format("PNG", (".png",), rb"\x89PNG"),
    Format("BMP", (".bmp",), rb"BM.{4}\0{4}"),
    Format("WebP", (".webp",), rb"RIFF.{4}WEBP"),
    Format("GIF", (".gif",), rb"GIF8[79]a"),
    Format("JPEG 2000", (".jp2", ".j2k"), rb".{4}jP  |\xff\x4f\xff\x51"),
    Format("AVIF", (".avif",), rb".{4}ftypavi"),
    Format("PNM", (".pbm", ".pgm", ".ppm", ".pnm")),
    Format("MP4", (".mp4", ".m4v", ".mov", ".3gp"), rb".{4}ftyp"),
    Format("AVI", (".avi",), rb"RIFF.{4}AVI "),
    Format("Matroska", (".mkv", ".webm"), rb"\x1a\x45\xdf\xa3"),
    Format("MPEG", (".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".vob"), rb"\0\0\x01[\xb3\xba]"),
    Format("H.264 or H.265", (".h264", ".h265", ".hevc")),
    Format("WMV", (".wmv", ".asf"), rb"\x30\x26\xb2\x75"),
    Format("MXF", (".mxf",), rb"\x06\x0e\x2b\x34"),
    Format("FLV", (".flv",), rb"FLV\x01"),
    Format("Ogg", (".ogv",)),
    Format("DV", (".dv",)),
)  # fmt: skip
NOT_READ = (
    Format("a NumPy array", (".npy", ".npz"), rb"\x93NUMPY"),
    Format("an NRRD volume", (".nrrd", ".nhdr"), rb"NRRD000"),
    Format("a MetaImage volume", (".mha", ".mhd"), rb"ObjectType ?= ?Image|NDims ?="),
    Format("part of an Analyze or two-file NIfTI volume", (".hdr", ".img", ".img.gz")),
    Format("a MINC volume", (".mnc",)),
    Format("a FreeSurfer volume", (".mgh", ".mgz")),
    Format("a Philips PAR/REC volume", (".rec",)),
    Format("an MRC volume", (".mrc",)),
    Format("a MATLAB file", (".mat",), rb"MATLAB \d\.\d MAT"),
    Format("an HDF5 file", (".h5", ".hdf5", ".ims"), rb"\x89HDF"),
    Format("a Zeiss CZI image", (".czi",), rb"ZISRAW"),
    Format("a Nikon ND2 image", (".nd2",), rb"\xda\xce\xbe\x0a"),
    Format("a Leica LIF image", (".lif",)),
    Format("an Olympus microscope image", (".oib", ".oir", ".ets")),
    Format("a MIRAX slide", (".mrxs",)),
    Format("an iSyntax slide", (".isyntax",)),
    Format("an OCT scanner's own file", (".e2e", ".fda", ".fds")),
    Format("a HEIF image", (".heic", ".heif"), rb".{4}ftyp(hei[cxms]|hev[cx])"),
    Format("a camera's raw image", (".cr3", ".raf", ".orf", ".rw2"), rb".{4}ftypcrx |.{8}CR\x02"),
    Format("pixels without a header", (".raw", ".yuv")),
    Format("a JPEG XL image", (".jxl",), rb"\xff\x0a|.{4}JXL "),
    Format("a JPEG XR image", (".jxr", ".wdp"), rb"II\xbc"),
    Format("a JPEG-LS image outside DICOM", (".jls",), rb"\xff\xd8\xff\xf7"),
    Format("an OpenEXR image", (".exr",), rb"v/1\x01"),
    Format("a Photoshop image", (".psd",), rb"8BPS"),
    Format("a FITS image", (".fits",), rb"SIMPLE  ="),
    Format("a Targa image", (".tga",)),
    Format("a PCX image", (".pcx",)),
    Format("an SGI image", (".sgi",), rb"\x01\xda[\0\x01][\x01\x02]"),
    Format("a QOI image", (".qoi",), rb"qoif"),
    Format("a YUV4MPEG video", (".y4m",), rb"YUV4MPEG2"),
    Format("a NUT video", (".nut",), rb"nut/multimedia"),
    Format("an IVF video", (".ivf",), rb"DKIF"),
    Format("a RealMedia video", (".rm", ".rmvb"), rb"\.RMF"),
)  # fmt: skip
SUFFIXES = tuple(suffix for each in (*READ, *NOT_READ) for suffix in each.suffixes)
_ANY_NOT_READ = Format("", (), b"|".join(each.signature for each in NOT_READ))


def has_image_suffix(name: str) -> bool:
    """Tell whether the name is an image's or a video's. Such a file must not be passed over."""
    return name.lower().endswith(SUFFIXES)


def stem(name: str) -> str:
    """Return a file's name without the suffix of an image or a video."""
    if not has_image_suffix(name):
        return name
    return name.rsplit(".", 2 if name.lower().endswith(".gz") else 1)[0]


def unread_by_content(head: bytes) -> Format | None:
    is_unread = _ANY_NOT_READ.starts(head)
    return next(each for each in NOT_READ if each.starts(head)) if is_unread else None


def unread_by_name(name: str) -> Format | None:
    return next((each for each in NOT_READ if name.lower().endswith(each.suffixes)), None)
