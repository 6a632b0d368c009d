"""A pydicom plugin for the JPEG family of compressions, on imagecodecs.

Of pydicom's own plugins, GDCM ends the whole process on a damaged file, pylibjpeg-libjpeg is under
the GPL, and Pillow converts some colour images that pydicom then converts again.
"""

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from expertbank.data.decoding import jpeg

JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
JPEG_2000 = (
    uid.JPEG2000,
    uid.JPEG2000Lossless,
    uid.HTJ2K,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
)
PLUGINS = dict.fromkeys((*JPEG, *JPEG_LS, *JPEG_2000), "expertbank")
"""The reader asks for this plugin by name, so that pixels do not depend on what is installed."""
DECODER_DEPENDENCIES = dict.fromkeys(PLUGINS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytearray:
    """Decode one frame. The result must be mutable, as pydicom corrects signs in place."""
    import imagecodecs

    if runner.transfer_syntax in JPEG_LS:
        values = imagecodecs.jpegls_decode(encoded)
    elif runner.transfer_syntax in JPEG_2000:
        values = imagecodecs.jpeg2k_decode(encoded)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    else:  # The same space in and out leaves any YBR for pydicom to convert.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg8_decode(encoded, colorspace=space, outcolorspace=space)
        if (header := jpeg.frame_header(encoded)) and header.is_subsampled:
            # Only YBR is ever subsampled, whatever the file says.
            runner.set_option("photometric_interpretation", "YBR_FULL")
    if values.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("its pixels do not have the size that it states")
    runner.set_option("planar_configuration", 0)
    if runner.photometric_interpretation == "YBR_FULL_422":
        runner.set_option("photometric_interpretation", "YBR_FULL")
    return bytearray(values.astype(np.dtype(f"<u{runner.bits_allocated // 8}")).tobytes())


for _syntax in DECODER_DEPENDENCIES:
    get_decoder(_syntax).add_plugin("expertbank", (__name__, decode_frame.__name__))
